/* Advection that takes its difference on the side that the wind comes from. */
#include "harness.h"

KERNEL void donor_cell(int steps, int n, const double *wind, double *u, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      if (wind[i] > 0.5)
        next[i] = u[i] - 0.1 * wind[i] * (u[i] - u[i - 1]);
      else
        next[i] = u[i] + 0.1 * wind[i] * (u[i + 1] - u[i]);
    for (int i = 1; i < n - 1; i++) u[i] = next[i];
  }
}

void run(void) {
  int steps = dim(40), n = dim(2000000);
  void *wind = f64s(n), *u = f64s(n), *next = f64s(n);
  TIMED(donor_cell(steps, n, wind, u, next));
}
