/* Cholesky factorisation column by column, in column-major storage. */
#include "harness.h"

#define A(i, j) a[(i) + (size_t)(j) * n]

KERNEL void cholesky_columns(int n, double *a) {
  for (int k = 0; k < n; k++) {
    A(k, k) = sqrt(A(k, k));
    for (int i = k + 1; i < n; i++) A(i, k) /= A(k, k);
    for (int j = k + 1; j < n; j++)
      for (int i = j; i < n; i++) A(i, j) -= A(i, k) * A(j, k);
  }
}

void run(void) {
  int n = dim(1600);
  double *a = f64s(n * n);
  make_dominant(n, a);
  TIMED(cholesky_columns(n, a));
}
