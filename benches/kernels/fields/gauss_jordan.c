/* Elimination above and below each pivot. */
#include "harness.h"

KERNEL void gauss_jordan(int n, double a[n][n]) {
  for (int p = 0; p < n; p++)
    for (int r = 0; r < n; r++) {
      if (r == p) continue;
      double ratio = a[r][p] / a[p][p];
      for (int c = p + 1; c < n; c++) a[r][c] -= ratio * a[p][c];
    }
}

void run(void) {
  int n = dim(900);
  double *a = f64s(n * n);
  make_dominant(n, a);
  TIMED(gauss_jordan(n, (void *)a));
}
