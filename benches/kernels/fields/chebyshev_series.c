/* Clenshaw's recurrence at many points. */
#include "harness.h"

KERNEL void chebyshev_series(int n, int terms, const double *c, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double b1 = 0, b2 = 0;
    for (int k = terms - 1; k > 0; k--) {
      double b = 2 * x[i] * b1 - b2 + c[k];
      b2 = b1;
      b1 = b;
    }
    y[i] = x[i] * b1 - b2 + c[0];
  }
}

void run(void) {
  int n = dim(500000), terms = dim(32);
  void *c = f64s(terms), *x = f64s(n), *y = f64s(n);
  TIMED(chebyshev_series(n, terms, c, x, y));
}
