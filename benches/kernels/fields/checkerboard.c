/* Red-black relaxation. */
#include "harness.h"

KERNEL void checkerboard(int sweeps, int n, double u[n][n], const double f[n][n]) {
  for (int t = 0; t < sweeps; t++)
    for (int colour = 0; colour < 2; colour++)
      for (int i = 1; i < n - 1; i++)
        for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2)
          u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - f[i][j]);
}

void run(void) {
  int sweeps = dim(10), n = dim(1600);
  void *u = f64s(n * n), *f = f64s(n * n);
  TIMED(checkerboard(sweeps, n, u, f));
}
