/* Many damped springs, each stepped on its own. */
#include "harness.h"

KERNEL void oscillators(int n, int steps, const double *k, double *x, double *v) {
  for (int i = 0; i < n; i++)
    for (int s = 0; s < steps; s++) {
      v[i] += 0.01 * (-k[i] * x[i] - 0.1 * v[i]);
      x[i] += 0.01 * v[i];
      if (x[i] < 0) {
        x[i] = -x[i];
        v[i] = -v[i];
      }
    }
}

void run(void) {
  int n = dim(20000), steps = dim(400);
  void *k = f64s(n), *x = f64s(n), *v = f64s(n);
  TIMED(oscillators(n, steps, k, x, v));
}
