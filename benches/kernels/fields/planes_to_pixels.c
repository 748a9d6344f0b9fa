/* Reorders an image from channels first to channels last; there are only three. */
#include "harness.h"

KERNEL void planes_to_pixels(int channels, int h, int w, const float *planes, float *pixels) {
  for (int c = 0; c < channels; c++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) pixels[(y * w + x) * channels + c] = planes[(c * h + y) * w + x];
}

void run(void) {
  int channels = dim(3), h = dim(1080), w = dim(1920);
  float *planes = f32s(channels * h * w), *pixels = f32s(channels * h * w);
  TIMED(planes_to_pixels(channels, h, w, planes, pixels));
}
