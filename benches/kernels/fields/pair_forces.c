/* Forces between pairs of particles, each pair visited once. */
#include "harness.h"

KERNEL void pair_forces(int n, const double *x, const double *y, double *fx, double *fy) {
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double dx = x[i] - x[j], dy = y[i] - y[j], inverse = 1 / (dx * dx + dy * dy + 0.01);
      double strength = inverse * inverse * (inverse - 0.5);
      fx[i] += strength * dx, fy[i] += strength * dy;
      fx[j] -= strength * dx, fy[j] -= strength * dy;
    }
}

void run(void) {
  int n = dim(4000);
  void *x = f64s(n), *y = f64s(n), *fx = f64s(n), *fy = f64s(n);
  TIMED(pair_forces(n, x, y, fx, fy));
}
