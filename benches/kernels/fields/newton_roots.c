/* A fixed number of Newton steps towards each square root. */
#include "harness.h"

KERNEL void newton_roots(int n, int steps, const float *a, float *root) {
  for (int i = 0; i < n; i++) {
    float x = 1;
    for (int s = 0; s < steps; s++) x = 0.5f * (x + a[i] / x);
    root[i] = x;
  }
}

void run(void) {
  int n = dim(2000000), steps = dim(10);
  void *a = f32s(n), *root = f32s(n);
  TIMED(newton_roots(n, steps, a, root));
}
