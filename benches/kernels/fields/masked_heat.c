/* Diffusion around obstacles. */
#include "harness.h"

KERNEL void masked_heat(int steps, int n, const int *solid, double a[n][n], double b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        if (solid[i * n + j] % 8 == 0)
          b[i][j] = a[i][j];
        else
          b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] = b[i][j];
  }
}

void run(void) {
  int steps = dim(20), n = dim(1500);
  void *solid = i32s(n * n), *a = f64s(n * n), *b = f64s(n * n);
  TIMED(masked_heat(steps, n, solid, a, b));
}
