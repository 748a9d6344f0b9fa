/* Dynamic programming: dynamic time warping of two feature sequences, costs first. */
#include "harness.h"

KERNEL void time_warp(size_t n, size_t m, size_t dims, const float *a, const float *b, float *cost) {
  for (size_t i = 0; i < n; i++)
    for (size_t j = 0; j < m; j++) {
      cost[i * m + j] = 0;
      for (size_t k = 0; k < dims; k++) cost[i * m + j] += fabsf(a[i * dims + k] - b[j * dims + k]);
    }
  for (size_t i = 1; i < n; i++)
    for (size_t j = 1; j < m; j++) {
      float least = cost[(i - 1) * m + j - 1];
      if (cost[(i - 1) * m + j] < least) least = cost[(i - 1) * m + j];
      if (cost[i * m + j - 1] < least) least = cost[i * m + j - 1];
      cost[i * m + j] += least;
    }
}

void run(void) {
  size_t n = dim(1500), m = dim(1600), dims = dim(39);
  float *a = f32s(n * dims), *b = f32s(m * dims), *cost = f32s(n * m);
  TIMED(time_warp(n, m, dims, a, b, cost));
}
