/* Physics: Jacobi sweeps for a Poisson equation in three dimensions, there and back. */
#include "harness.h"

static inline void sweep(int n, const double (*from)[n][n], const double (*f)[n][n], double (*to)[n][n]) {
  for (int z = 1; z <= n - 2; z++)
    for (int y = 1; y <= n - 2; y++)
      for (int x = 1; x <= n - 2; x++)
        to[z][y][x] = (from[z - 1][y][x] + from[z + 1][y][x] + from[z][y - 1][x] + from[z][y + 1][x] +
                       from[z][y][x - 1] + from[z][y][x + 1] - 0.01 * f[z][y][x]) * (1.0 / 6);
}

KERNEL void poisson_3d(int sweeps, int n, double (*u)[n][n], double (*spare)[n][n], double (*f)[n][n]) {
  for (int s = 0; s < sweeps; s += 2) {
    sweep(n, u, f, spare);
    sweep(n, spare, f, u);
  }
}

void run(void) {
  int sweeps = dim(24), n = dim(160);
  void *u = f64s(n * n * n), *spare = f64s(n * n * n), *f = f64s(n * n * n);
  TIMED(poisson_3d(sweeps, n, u, spare, f));
}
