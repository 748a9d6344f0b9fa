/* One-bit dithering that passes its error right and down. */
#include "harness.h"

KERNEL void error_diffusion(int h, int w, float *p, float *out) {
  for (int y = 0; y < h - 1; y++)
    for (int x = 0; x < w - 1; x++) {
      float old = p[y * w + x], new = old > 0.5f ? 1 : 0;
      out[y * w + x] = new;
      p[y * w + x + 1] += (old - new) * 0.5f;
      p[(y + 1) * w + x] += (old - new) * 0.5f;
    }
}

void run(void) {
  int h = dim(2000), w = dim(2400);
  void *p = f32s(h * w), *out = f32s(h * w);
  TIMED(error_diffusion(h, w, p, out));
}
