/* Distances to one point, in a space of three dimensions that is not a constant. */
#include "harness.h"

KERNEL void few_features(int n, int d, const float *points, const float *query, float *distance) {
  for (int p = 0; p < n; p++) {
    float sum = 0;
    for (int f = 0; f < d; f++) sum += (points[p * d + f] - query[f]) * (points[p * d + f] - query[f]);
    distance[p] = sum;
  }
}

void run(void) {
  int n = dim(3000000), d = dim(3);
  float *points = f32s(n * d), *query = f32s(d), *distance = f32s(n);
  TIMED(few_features(n, d, points, query, distance));
}
