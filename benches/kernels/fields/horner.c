/* One polynomial at many points. */
#include "harness.h"

KERNEL void horner(long n, int degree, const double *coefficient, const double *x, double *y) {
  for (long i = 0; i < n; i++) {
    double value = coefficient[degree];
    for (int power = degree - 1; power >= 0; power--) value = value * x[i] + coefficient[power];
    y[i] = value;
  }
}

void run(void) {
  int n = dim(1000000), degree = dim(20);
  double *coefficient = f64s(degree + 1), *x = f64s(n), *y = f64s(n);
  TIMED(horner(n, degree, coefficient, x, y));
}
