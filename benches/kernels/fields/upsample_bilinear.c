/* Doubles an image by averaging neighbours. */
#include "harness.h"

KERNEL void upsample_bilinear(int h, int w, const float *in, float *out) {
  for (int y = 0; y < 2 * h - 2; y++)
    for (int x = 0; x < 2 * w - 2; x++)
      out[y * 2 * w + x] = 0.25f * (in[y / 2 * w + x / 2] + in[y / 2 * w + (x + 1) / 2] + in[(y + 1) / 2 * w + x / 2] + in[(y + 1) / 2 * w + (x + 1) / 2]);
}

void run(void) {
  int h = dim(700), w = dim(900);
  void *in = f32s(h * w), *out = f32s(4 * h * w);
  TIMED(upsample_bilinear(h, w, in, out));
}
