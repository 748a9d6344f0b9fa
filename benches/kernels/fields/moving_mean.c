/* The mean of a window that slides along a series. */
#include "harness.h"

KERNEL void moving_mean(long n, int width, const double *x, double *mean) {
  for (long i = 0; i + width <= n; i++) {
    double sum = 0;
    for (int k = 0; k < width; k++) sum += x[i + k];
    mean[i] = sum / width;
  }
}

void run(void) {
  int n = dim(3000000), width = dim(24);
  void *x = f64s(n), *mean = f64s(n);
  TIMED(moving_mean(n, width, x, mean));
}
