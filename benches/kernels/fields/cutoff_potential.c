/* A pair potential that ends at a cut-off. */
#include "harness.h"

KERNEL void cutoff_potential(int n, int m, const double *x, const double *site, const double *charge, double *potential) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < m; j++) {
      double r = x[i] - site[j];
      if (r * r < 0.1) sum += charge[j] / (r * r + 0.01);
    }
    potential[i] = sum;
  }
}

void run(void) {
  int n = dim(5000), m = dim(3000);
  void *x = f64s(n), *site = f64s(m), *charge = f64s(m), *potential = f64s(n);
  TIMED(cutoff_potential(n, m, x, site, charge, potential));
}
