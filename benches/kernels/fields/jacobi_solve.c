/* Jacobi steps on a dense system. */
#include "harness.h"

KERNEL void jacobi_solve(int steps, int n, const double *a, const double *b, double *x, double *next) {
  for (int s = 0; s < steps; s++) {
    for (int i = 0; i < n; i++) {
      double sum = b[i];
      for (int j = 0; j < n; j++)
        if (j != i) sum -= a[i * n + j] * x[j];
      next[i] = sum / a[i * n + i];
    }
    for (int i = 0; i < n; i++) x[i] = next[i];
  }
}

void run(void) {
  int steps = dim(20), n = dim(700);
  void *a = f64s(n * n), *b = f64s(n), *x = f64s(n), *next = f64s(n);
  make_dominant(n, a);
  TIMED(jacobi_solve(steps, n, a, b, x, next));
}
