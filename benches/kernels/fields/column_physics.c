/* Column-major: pressure and optical depth integrated through each column of an atmosphere. */
#include "harness.h"

#define IJK(i, j, k) ((i) + nx * ((j) + ny * (k)))

KERNEL void column_physics(int nx, int ny, int nz, const double *rho, const double *dz, double *pressure,
                           double *depth) {
  for (int i = 0; i < nx; i++)
    for (int j = 0; j < ny; j++) {
      for (int k = nz - 2; k >= 0; k--)
        pressure[IJK(i, j, k)] = pressure[IJK(i, j, k + 1)] + 9.81 * rho[IJK(i, j, k)] * dz[k];
      double tau = 0;
      for (int k = 0; k < nz; k++) {
        tau += 0.02 * rho[IJK(i, j, k)] * pressure[IJK(i, j, k)];
        depth[IJK(i, j, k)] = tau;
      }
    }
}

void run(void) {
  int nx = dim(360), ny = dim(240), nz = dim(60), cells = nx * ny * nz;
  double *rho = f64s(cells), *dz = f64s(nz), *pressure = f64s(cells), *depth = f64s(cells);
  TIMED(column_physics(nx, ny, nz, rho, dz, pressure, depth));
}
