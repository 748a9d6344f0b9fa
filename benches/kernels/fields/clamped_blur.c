/* A 5 by 5 filter that repeats the pixels at the edges. */
#include "harness.h"

static int clamp(int value, int last) { return value < 0 ? 0 : value > last ? last : value; }

KERNEL void clamped_blur(int h, int w, const float *in, const float *taps, float *out) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
          sum += taps[(dy + 2) * 5 + dx + 2] * in[clamp(y + dy, h - 1) * w + clamp(x + dx, w - 1)];
      out[y * w + x] = sum;
    }
}

void run(void) {
  int h = dim(1000), w = dim(1200);
  void *in = f32s(h * w), *taps = f32s(25), *out = f32s(h * w);
  TIMED(clamped_blur(h, w, in, taps, out));
}
