/* Column-major: a symmetric rank-k update as f2c writes it, one-based, with arguments by address. */
#include "harness.h"

KERNEL void rank_update_(int *n, int *k, double *alpha, double *a, int *lda, double *beta, double *c, int *ldc) {
  int a_dim1 = *lda, c_dim1 = *ldc;
  for (int j = 1; j <= *n; ++j) {
    for (int i = 1; i <= j; ++i) c[i - 1 + (j - 1) * c_dim1] *= *beta;
    for (int l = 1; l <= *k; ++l) {
      double temp = *alpha * a[j - 1 + (l - 1) * a_dim1];
      for (int i = 1; i <= j; ++i) c[i - 1 + (j - 1) * c_dim1] += temp * a[i - 1 + (l - 1) * a_dim1];
    }
  }
}

void run(void) {
  int n = dim(1100), k = dim(800), ld = n + 4;
  double alpha = 1.5, beta = 0.5, *a = f64s(ld * k), *c = f64s(ld * n);
  TIMED(rank_update_(&n, &k, &alpha, a, &ld, &beta, c, &ld));
}
