/* Linear algebra: textbook Gaussian elimination of a system and its right-hand side. */
#include "harness.h"

KERNEL void gauss_eliminate(size_t n, double *a, double *rhs) {
  for (size_t pivot = 0; pivot + 1 < n; pivot++)
    for (size_t row = pivot + 1; row < n; row++) {
      double factor = a[row * n + pivot] / a[pivot * n + pivot];
      for (size_t col = pivot + 1; col < n; col++) a[row * n + col] -= factor * a[pivot * n + col];
      rhs[row] -= factor * rhs[pivot];
      a[row * n + pivot] = 0;
    }
}

void run(void) {
  size_t n = dim(1200);
  double *a = f64s(n * n), *rhs = f64s(n);
  make_dominant(n, a);
  TIMED(gauss_eliminate(n, a, rhs));
}
