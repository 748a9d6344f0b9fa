/* A matrix product that its author has tiled already. */
#include "harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
enum { BLOCK = 64 };

KERNEL void blocked_product(int n, const double *a, const double *b, double *c) {
  for (int ii = 0; ii < n; ii += BLOCK)
    for (int kk = 0; kk < n; kk += BLOCK)
      for (int jj = 0; jj < n; jj += BLOCK)
        for (int i = ii; i < MIN(ii + BLOCK, n); i++)
          for (int k = kk; k < MIN(kk + BLOCK, n); k++)
            for (int j = jj; j < MIN(jj + BLOCK, n); j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void run(void) {
  int n = dim(800);
  double *a = f64s(n * n), *b = f64s(n * n), *c = f64s(n * n);
  TIMED(blocked_product(n, a, b, c));
}
