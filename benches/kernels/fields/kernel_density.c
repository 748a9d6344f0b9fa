/* Statistics: an Epanechnikov density estimate at each point of a grid. */
#include "harness.h"

KERNEL void kernel_density(const double *sample, const double *sample_end, const double *grid, double *density,
                           size_t points, double inverse_width) {
  for (size_t g = 0; g < points; g++) {
    double total = 0.0;
    for (const double *s = sample; s != sample_end; ++s) {
      double u = (grid[g] - *s) * inverse_width;
      if (fabs(u) < 1.0) total += 0.75 * (1.0 - u * u);
    }
    density[g] = total * inverse_width / (sample_end - sample);
  }
}

void run(void) {
  size_t n = dim(30000), points = dim(1024);
  double *sample = f64s(n), *grid = f64s(points), *density = f64s(points);
  TIMED(kernel_density(sample, sample + n, grid, density, points, 20));
}
