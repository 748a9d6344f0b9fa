/* Explicit heat steps along a rod, between two buffers. */
#include "harness.h"

KERNEL void heat_rod(int steps, long n, double *u, double *v) {
  for (int t = 0; t < steps; t++) {
    for (long i = 1; i < n - 1; i++) v[i] = (u[i - 1] + u[i] + u[i + 1]) * 0.33333;
    for (long i = 1; i < n - 1; i++) u[i] = (v[i - 1] + v[i] + v[i + 1]) * 0.33333;
  }
}

void run(void) {
  int steps = dim(60), n = dim(3000000);
  double *u = f64s(n), *v = f64s(n);
  TIMED(heat_rod(steps, n, u, v));
}
