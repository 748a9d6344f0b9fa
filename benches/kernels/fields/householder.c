/* Householder reflections applied to the trailing columns. */
#include "harness.h"

KERNEL void householder(int m, int n, double a[m][n], double *diagonal) {
  for (int k = 0; k < n; k++) {
    double norm = 0;
    for (int i = k; i < m; i++) norm += a[i][k] * a[i][k];
    norm = sqrt(norm);
    for (int i = k; i < m; i++) a[i][k] /= norm;
    a[k][k] += 1;
    for (int j = k + 1; j < n; j++) {
      double s = 0;
      for (int i = k; i < m; i++) s += a[i][k] * a[i][j];
      s = -s / a[k][k];
      for (int i = k; i < m; i++) a[i][j] += s * a[i][k];
    }
    diagonal[k] = -norm;
  }
}

void run(void) {
  int m = dim(700), n = dim(500);
  void *a = f64s(m * n), *diagonal = f64s(n);
  TIMED(householder(m, n, a, diagonal));
}
