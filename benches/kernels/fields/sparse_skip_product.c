/* A product that skips the zeros of its left operand, as the reference BLAS does. */
#include "harness.h"

KERNEL void sparse_skip_product(int n, double alpha, const double *a, const double *b, double *c) {
  for (int j = 0; j < n; j++)
    for (int l = 0; l < n; l++)
      if (b[l + j * n] != 0) {
        double factor = alpha * b[l + j * n];
        for (int i = 0; i < n; i++) c[i + j * n] += factor * a[i + l * n];
      }
}

void run(void) {
  int n = dim(700);
  void *a = f64s(n * n), *b = f64s(n * n), *c = f64s(n * n);
  TIMED(sparse_skip_product(n, 1.5, a, b, c));
}
