/* Yee steps for a plane wave, driven along one edge. */
#include "harness.h"

KERNEL void maxwell_2d(int steps, int nx, int ny, double ex[nx][ny], double ey[nx][ny], double hz[nx][ny],
                       const double *drive) {
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < ny; j++) ey[0][j] = drive[t];
    for (int i = 1; i < nx; i++)
      for (int j = 0; j < ny; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
    for (int i = 0; i < nx; i++)
      for (int j = 1; j < ny; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
    for (int i = 0; i < nx - 1; i++)
      for (int j = 0; j < ny - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}

void run(void) {
  int steps = dim(30), nx = dim(1500), ny = dim(1700);
  void *ex = f64s(nx * ny), *ey = f64s(nx * ny), *hz = f64s(nx * ny), *drive = f64s(steps);
  TIMED(maxwell_2d(steps, nx, ny, ex, ey, hz, drive));
}
