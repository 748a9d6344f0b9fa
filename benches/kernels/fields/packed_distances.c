/* Distances between all pairs of points, stored as a packed triangle. */
#include "harness.h"

KERNEL void packed_distances(int n, int features, const double *points, double *distances) {
  long at = 0;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double sum = 0;
      for (int f = 0; f < features; f++) {
        double gap = points[i * features + f] - points[j * features + f];
        sum += gap * gap;
      }
      distances[at++] = sqrt(sum);
    }
}

void run(void) {
  int n = dim(1200), features = dim(120);
  void *points = f64s(n * features), *distances = f64s(n * n / 2);
  TIMED(packed_distances(n, features, points, distances));
}
