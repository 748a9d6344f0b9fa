/* Column means that skip missing values. */
#include "harness.h"

KERNEL void missing_means(int n, int m, const double *a, double *mean) {
  for (int j = 0; j < m; j++) {
    double sum = 0;
    int count = 0;
    for (int i = 0; i < n; i++) {
      if (a[i * m + j] < 0.1) continue;
      sum += a[i * m + j];
      count++;
    }
    mean[j] = count ? sum / count : 0;
  }
}

void run(void) {
  int n = dim(3000), m = dim(1500);
  void *a = f64s(n * m), *mean = f64s(m);
  TIMED(missing_means(n, m, a, mean));
}
