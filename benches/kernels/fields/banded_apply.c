/* A banded matrix times a vector. */
#include "harness.h"

KERNEL void banded_apply(int n, int half, const double *band, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    int first = i - half < 0 ? 0 : i - half, last = i + half >= n ? n - 1 : i + half;
    for (int j = first; j <= last; j++) y[i] += band[i * (2 * half + 1) + j - i + half] * x[j];
  }
}

void run(void) {
  int n = dim(100000), half = dim(24);
  double *band = f64s(n * (2 * half + 1)), *x = f64s(n), *y = f64s(n);
  TIMED(banded_apply(n, half, band, x, y));
}
