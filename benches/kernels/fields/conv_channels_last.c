/* A strided convolution, channels last, with the filter size known only at run time. */
#include "harness.h"

KERNEL void conv_channels_last(int h, int w, int ins, int outs, int size, const float *in, const float *weights,
                               float *out) {
  int pitch = 2 * w + size;
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++)
      for (int o = 0; o < outs; o++) {
        float sum = 0;
        for (int ky = 0; ky < size; ky++)
          for (int kx = 0; kx < size; kx++)
            for (int i = 0; i < ins; i++)
              sum += in[((2 * y + ky) * pitch + 2 * x + kx) * ins + i] * weights[((ky * size + kx) * ins + i) * outs + o];
        out[(y * w + x) * outs + o] = sum;
      }
}

void run(void) {
  int h = dim(56), w = dim(56), ins = dim(64), outs = dim(96), size = 3;
  float *in = f32s((2 * h + size) * (2 * w + size) * ins), *weights = f32s(size * size * ins * outs);
  float *out = f32s(h * w * outs);
  TIMED(conv_channels_last(h, w, ins, outs, size, in, weights, out));
}
