/* Heat flow on a plate, with the two buffers swapped after each step. */
#include "harness.h"

KERNEL void swapped_buffers(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        next[y * n + x] = 0.25 * (now[(y - 1) * n + x] + now[(y + 1) * n + x] + now[y * n + x - 1] + now[y * n + x + 1]);
    double *old = now;
    now = next;
    next = old;
  }
}

void run(void) {
  int steps = dim(40), n = dim(1800);
  void *now = f64s(n * n), *next = f64s(n * n);
  TIMED(swapped_buffers(steps, n, now, next));
}
