/* The Levinson-Durbin recursion, which has little to reorder. */
#include "harness.h"

KERNEL void toeplitz_solve(int n, const double *r, double *y, double *next) {
  double alpha = y[0] = -r[0] / n, beta = 1;
  for (int k = 1; k < n; k++) {
    double sum = 0;
    beta *= 1 - alpha * alpha;
    for (int i = 0; i < k; i++) sum += r[k - i - 1] * y[i];
    alpha = -(r[k] + sum) / beta / n;
    for (int i = 0; i < k; i++) next[i] = y[i] + alpha * y[k - i - 1];
    for (int i = 0; i < k; i++) y[i] = next[i];
    y[k] = alpha;
  }
}

void run(void) {
  int n = dim(6000);
  double *r = f64s(n), *y = f64s(n), *next = f64s(n);
  TIMED(toeplitz_solve(n, r, y, next));
}
