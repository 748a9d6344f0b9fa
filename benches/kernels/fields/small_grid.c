/* Many smoothing passes over a grid that fits the cache. */
#include "harness.h"

KERNEL void small_grid(int steps, int n, float a[n][n], float b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) b[i][j] = 0.2f * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] = 0.2f * (b[i][j] + b[i][j - 1] + b[i][j + 1] + b[i + 1][j] + b[i - 1][j]);
  }
}

void run(void) {
  int steps = dim(500), n = dim(250);
  void *a = f32s(n * n), *b = f32s(n * n);
  TIMED(small_grid(steps, n, a, b));
}
