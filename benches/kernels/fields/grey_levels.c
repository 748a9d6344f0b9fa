/* Weighted sums of interleaved colour channels, walked column first. */
#include "harness.h"

KERNEL void grey_levels(int h, int w, const float *rgb, float *grey) {
  for (int x = 0; x < w; x++)
    for (int y = 0; y < h; y++) {
      const float *pixel = rgb + 3 * (y * w + x);
      grey[y * w + x] = 0.299f * pixel[0] + 0.587f * pixel[1] + 0.114f * pixel[2];
    }
}

void run(void) {
  int h = dim(2000), w = dim(2400);
  float *rgb = f32s(3 * h * w), *grey = f32s(h * w);
  TIMED(grey_levels(h, w, rgb, grey));
}
