/* The Kronecker product of two matrices. */
#include "harness.h"

KERNEL void kronecker(int n, int m, const double *a, const double *b, double *c) {
  for (int k = 0; k < m; k++)
    for (int l = 0; l < m; l++)
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) c[(i * m + k) * (n * m) + j * m + l] = a[i * n + j] * b[k * m + l];
}

void run(void) {
  int n = dim(40), m = dim(50);
  void *a = f64s(n * n), *b = f64s(m * m), *c = f64s(n * n * m * m);
  TIMED(kronecker(n, m, a, b, c));
}
