/* Advection on a grid that wraps round in both directions. */
#include "harness.h"

KERNEL void ring_advection(int h, int w, const float *u, float *v) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int up = (y + h - 1) % h, down = (y + 1) % h, left = (x + w - 1) % w, right = (x + 1) % w;
      v[y * w + x] = u[y * w + x] + 0.1f * (u[up * w + x] + u[down * w + x] + u[y * w + left] + u[y * w + right]);
    }
}

void run(void) {
  int h = dim(1500), w = dim(1700);
  void *u = f32s(h * w), *v = f32s(h * w);
  TIMED(ring_advection(h, w, u, v));
}
