/* A tall table times a matrix of few columns, as in a classifier's last layer. */
#include "harness.h"

KERNEL void skinny_scores(long n, long d, long classes, const double *x, const double *w, double *score) {
  for (long i = 0; i < n; i++)
    for (long c = 0; c < classes; c++) {
      score[i * classes + c] = 0;
      for (long f = 0; f < d; f++) score[i * classes + c] += x[i * d + f] * w[f * classes + c];
    }
}

void run(void) {
  long n = dim(30000), d = dim(200), classes = 5;
  double *x = f64s(n * d), *w = f64s(d * classes), *score = f64s(n * classes);
  TIMED(skinny_scores(n, d, classes, x, w, score));
}
