/* Many tridiagonal systems, solved one by one through a shared work row. */
#include "harness.h"

KERNEL void tridiagonal_batch(int count, int n, const double *off, const double *diagonal, double *x, double *work) {
  for (int s = 0; s < count; s++) {
    double pivot = 4 + diagonal[s * n];
    x[s * n] /= pivot;
    for (int i = 1; i < n; i++) {
      work[i] = off[s * n + i - 1] / pivot;
      pivot = 4 + diagonal[s * n + i] - off[s * n + i] * work[i];
      x[s * n + i] = (x[s * n + i] - off[s * n + i] * x[s * n + i - 1]) / pivot;
    }
    for (int i = n - 2; i >= 0; i--) x[s * n + i] -= work[i + 1] * x[s * n + i + 1];
  }
}

void run(void) {
  int count = dim(2000), n = dim(600);
  void *off = f64s(count * n), *diagonal = f64s(count * n), *x = f64s(count * n), *work = f64s(n);
  TIMED(tridiagonal_batch(count, n, off, diagonal, x, work));
}
