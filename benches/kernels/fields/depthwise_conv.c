/* ML: a depthwise convolution, channels last, with padding tested at each tap. */
#include "harness.h"

KERNEL void depthwise_conv(const float *input, const float *filter, float *output, int H, int W, int C, int K) {
  int pad = K / 2;
  for (int oy = 0; oy < H; ++oy)
    for (int ox = 0; ox < W; ++ox)
      for (int c = 0; c < C; ++c) {
        float total = 0.f;
        for (int ky = 0; ky < K; ++ky)
          for (int kx = 0; kx < K; ++kx) {
            int iy = oy + ky - pad, ix = ox + kx - pad;
            if (iy >= 0 && iy < H && ix >= 0 && ix < W)
              total += input[(iy * W + ix) * C + c] * filter[(ky * K + kx) * C + c];
          }
        output[(oy * W + ox) * C + c] = total;
      }
}

void run(void) {
  int H = dim(112), W = dim(112), C = dim(192), K = 5;
  float *input = f32s(H * W * C), *filter = f32s(K * K * C), *output = f32s(H * W * C);
  TIMED(depthwise_conv(input, filter, output, H, W, C, K));
}
