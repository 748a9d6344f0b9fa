/* Images: a Gaussian blur in two passes, with the border clamped. */
#include "harness.h"

static inline int clamp(int v, int low, int high) { return v < low ? low : v > high ? high : v; }

KERNEL void separable_blur(const float *src, float *tmp, float *dst, int width, int height,
                           const float *kernel, int radius) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float v = 0;
      for (int k = -radius; k <= radius; k++)
        v += kernel[k + radius] * src[y * width + clamp(x + k, 0, width - 1)];
      tmp[y * width + x] = v;
    }
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      float v = 0;
      for (int k = -radius; k <= radius; k++)
        v += kernel[k + radius] * tmp[clamp(y + k, 0, height - 1) * width + x];
      dst[y * width + x] = v;
    }
}

void run(void) {
  int width = dim(1920), height = dim(1080), radius = 7;
  float *src = f32s(width * height), *tmp = f32s(width * height), *dst = f32s(width * height);
  float *kernel = f32s(2 * radius + 1);
  TIMED(separable_blur(src, tmp, dst, width, height, kernel, radius));
}
