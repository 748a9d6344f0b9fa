/* The product of two long polynomials. */
#include "harness.h"

KERNEL void polynomial_product(int n, int m, const double *a, const double *b, double *c) {
  for (int k = 0; k < n + m - 1; k++) {
    c[k] = 0;
    for (int i = 0; i < n; i++)
      if (k - i >= 0 && k - i < m) c[k] += a[i] * b[k - i];
  }
}

void run(void) {
  int n = dim(6000), m = dim(5000);
  void *a = f64s(n), *b = f64s(m), *c = f64s(n + m);
  TIMED(polynomial_product(n, m, a, b, c));
}
