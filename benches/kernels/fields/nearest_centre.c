/* Assigns each point to the nearest of some centres. */
#include "harness.h"

KERNEL void nearest_centre(int n, int k, int d, const float *points, const float *centres, int *label) {
  for (int p = 0; p < n; p++) {
    float least = 1e30f;
    int chosen = 0;
    for (int c = 0; c < k; c++) {
      float sum = 0;
      for (int f = 0; f < d; f++) {
        float gap = points[p * d + f] - centres[c * d + f];
        sum += gap * gap;
      }
      if (sum < least) least = sum, chosen = c;
    }
    label[p] = chosen;
  }
}

void run(void) {
  int n = dim(20000), k = dim(64), d = dim(96);
  float *points = f32s(n * d), *centres = f32s(k * d);
  int *label = i32s(n);
  TIMED(nearest_centre(n, k, d, points, centres, label));
}
