/* Distances between rows, stored on both sides of the diagonal. */
#include "harness.h"

KERNEL void symmetric_distances(int n, int d, const double *x, double *out) {
  for (int i = 0; i < n; i++)
    for (int j = i; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < d; k++) sum += pow(x[i * d + k] - x[j * d + k], 2);
      out[i * n + j] = out[j * n + i] = sqrt(sum);
    }
}

void run(void) {
  int n = dim(1200), d = dim(80);
  void *x = f64s(n * d), *out = f64s(n * n);
  TIMED(symmetric_distances(n, d, x, out));
}
