/* A symmetric factorisation without square roots. */
#include "harness.h"

KERNEL void ldl_factor(size_t n, const double *a, double *l, double *d) {
  for (size_t j = 0; j < n; j++) {
    double pivot = a[j * n + j];
    for (size_t k = 0; k < j; k++) pivot -= l[j * n + k] * l[j * n + k] * d[k];
    d[j] = pivot;
    for (size_t i = j + 1; i < n; i++) {
      double s = a[i * n + j];
      for (size_t k = 0; k < j; k++) s -= l[i * n + k] * l[j * n + k] * d[k];
      l[i * n + j] = s / pivot;
    }
  }
}

void run(void) {
  int n = dim(900);
  double *a = f64s(n * n), *l = f64s(n * n), *d = f64s(n);
  make_dominant(n, a);
  TIMED(ldl_factor(n, a, l, d));
}
