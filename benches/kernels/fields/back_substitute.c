/* Linear algebra: an upper-triangular solve with many right-hand sides, counting down. */
#include "harness.h"

KERNEL void back_substitute(int n, int nrhs, const double *u, double *b) {
  for (int r = 0; r < nrhs; r++)
    for (int i = n - 1; i >= 0; i--) {
      double s = b[i * nrhs + r];
      for (int j = i + 1; j < n; j++) s -= u[i * n + j] * b[j * nrhs + r];
      b[i * nrhs + r] = s / u[i * n + i];
    }
}

void run(void) {
  int n = dim(700), nrhs = dim(400);
  double *u = f64s(n * n), *b = f64s(n * nrhs);
  make_dominant(n, u);
  TIMED(back_substitute(n, nrhs, u, b));
}
