/* The forward sweep of a distance transform. */
#include "harness.h"

KERNEL void chamfer_distance(int h, int w, const int *inside, int *d) {
  for (int y = 1; y < h; y++)
    for (int x = 1; x < w; x++)
      if (inside[y * w + x] & 15) {
        int up = d[(y - 1) * w + x], left = d[y * w + x - 1];
        d[y * w + x] = (up < left ? up : left) + 1;
      } else
        d[y * w + x] = 0;
}

void run(void) {
  int h = dim(2000), w = dim(2200);
  void *inside = i32s(h * w), *d = i32s(h * w);
  TIMED(chamfer_distance(h, w, inside, d));
}
