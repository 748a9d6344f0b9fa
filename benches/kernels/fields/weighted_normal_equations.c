/* Statistics: the normal equations of a weighted regression, mirrored as they are filled. */
#include "harness.h"

KERNEL void normal_equations(int n, int p, const double *x, const double *w, const double *y, double *xtx,
                             double *xty) {
  for (int a = 0; a < p; a++) {
    for (int b = a; b < p; b++) {
      double s = 0;
      for (int i = 0; i < n; i++) s += w[i] * x[i + a * n] * x[i + b * n];
      xtx[a + b * p] = xtx[b + a * p] = s;
    }
    xty[a] = 0;
    for (int i = 0; i < n; i++) xty[a] += w[i] * x[i + a * n] * y[i];
  }
}

void run(void) {
  int n = dim(4000), p = dim(200);
  double *x = f64s(n * p), *w = f64s(n), *y = f64s(n), *xtx = f64s(p * p), *xty = f64s(p);
  TIMED(normal_equations(n, p, x, w, y, xtx, xty));
}
