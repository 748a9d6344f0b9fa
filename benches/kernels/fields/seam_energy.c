/* The cheapest vertical seam to each pixel. */
#include "harness.h"

KERNEL void seam_energy(int h, int w, const float *e, float *c) {
  for (int y = 1; y < h; y++)
    for (int x = 0; x < w; x++) {
      float best = c[(y - 1) * w + x];
      if (x > 0 && c[(y - 1) * w + x - 1] < best) best = c[(y - 1) * w + x - 1];
      if (x < w - 1 && c[(y - 1) * w + x + 1] < best) best = c[(y - 1) * w + x + 1];
      c[y * w + x] = e[y * w + x] + best;
    }
}

void run(void) {
  int h = dim(2000), w = dim(2400);
  void *e = f32s(h * w), *c = f32s(h * w);
  TIMED(seam_energy(h, w, e, c));
}
