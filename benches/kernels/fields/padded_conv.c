/* A 3 by 3 convolution that skips the taps outside the image. */
#include "harness.h"

KERNEL void padded_conv(int outs, int ins, int h, int w, const float *in, const float *taps, float *out) {
  for (int o = 0; o < outs; o++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        float sum = 0;
        for (int c = 0; c < ins; c++)
          for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++)
              if (y + dy >= 0 && y + dy < h && x + dx >= 0 && x + dx < w)
                sum += in[(c * h + y + dy) * w + x + dx] * taps[(o * ins + c) * 9 + (dy + 1) * 3 + dx + 1];
        out[(o * h + y) * w + x] = sum;
      }
}

void run(void) {
  int outs = dim(32), ins = dim(24), h = dim(90), w = dim(110);
  void *in = f32s(ins * h * w), *taps = f32s(outs * ins * 9), *out = f32s(outs * h * w);
  TIMED(padded_conv(outs, ins, h, w, in, taps, out));
}
