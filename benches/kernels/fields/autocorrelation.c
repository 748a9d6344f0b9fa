/* Signal processing: autocorrelation, whose sums shorten as the lag grows. */
#include "harness.h"

KERNEL void autocorrelation(const double *x, long n, double *r, long lags) {
  for (long lag = 0; lag < lags; lag++) {
    double sum = 0;
    for (long t = lag; t < n; t++) sum += x[t] * x[t - lag];
    r[lag] = sum / n;
  }
}

void run(void) {
  long n = dim(100000), lags = dim(800);
  double *x = f64s(n), *r = f64s(lags);
  TIMED(autocorrelation(x, n, r, lags));
}
