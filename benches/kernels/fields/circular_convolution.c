/* The convolution of two sequences that wrap round. */
#include "harness.h"

KERNEL void circular_convolution(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++) {
    c[i] = 0;
    for (int j = 0; j < n; j++) c[i] += a[j] * b[(i - j + n) % n];
  }
}

void run(void) {
  int n = dim(4000);
  void *a = f64s(n), *b = f64s(n), *c = f64s(n);
  TIMED(circular_convolution(n, a, b, c));
}
