/* A rank-two update, then products with the matrix and its transpose. */
#include "harness.h"

KERNEL void rank_two_step(int n, double a[n][n], const double *u, const double *v, const double *y, double *x,
                          double *w) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] = a[i][j] + u[i] * v[j] + v[i] * u[j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) x[i] = x[i] + 1.2 * a[j][i] * y[j];
  for (int i = 0; i < n; i++) x[i] += u[i];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) w[i] = w[i] + 1.5 * a[i][j] * x[j];
}

void run(void) {
  int n = dim(2600);
  void *a = f64s(n * n), *u = f64s(n), *v = f64s(n), *y = f64s(n), *x = f64s(n), *w = f64s(n);
  TIMED(rank_two_step(n, a, u, v, y, x, w));
}
