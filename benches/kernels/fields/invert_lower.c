/* The inverse of a lower triangular matrix, column by column. */
#include "harness.h"

KERNEL void invert_lower(int n, const double l[n][n], double x[n][n]) {
  for (int j = 0; j < n; j++) {
    x[j][j] = 1 / l[j][j];
    for (int i = j + 1; i < n; i++) {
      double s = 0;
      for (int k = j; k < i; k++) s -= l[i][k] * x[k][j];
      x[i][j] = s / l[i][i];
    }
  }
}

void run(void) {
  int n = dim(900);
  double *l = f64s(n * n), *x = f64s(n * n);
  make_dominant(n, l);
  TIMED(invert_lower(n, (void *)l, (void *)x));
}
