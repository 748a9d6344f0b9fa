/* Lagrange interpolation at many points. */
#include "harness.h"

KERNEL void lagrange_values(int points, int n, const double *x, const double *y, const double *at, double *out) {
  for (int p = 0; p < points; p++) {
    double sum = 0;
    for (int i = 0; i < n; i++) {
      double term = y[i];
      for (int j = 0; j < n; j++)
        if (j != i) term *= (at[p] - x[j]) / (x[i] - x[j] + 2);
      sum += term;
    }
    out[p] = sum;
  }
}

void run(void) {
  int points = dim(50000), n = dim(20);
  void *x = f64s(n), *y = f64s(n), *at = f64s(points), *out = f64s(points);
  TIMED(lagrange_values(points, n, x, y, at, out));
}
