/* How many points lie within a radius of each. */
#include "harness.h"

KERNEL void near_neighbours(int n, const float *x, const float *y, float radius, int *count) {
  for (int i = 0; i < n; i++) count[i] = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float dx = x[i] - x[j], dy = y[i] - y[j];
      if (i != j && dx * dx + dy * dy < radius * radius) count[i]++;
    }
}

void run(void) {
  int n = dim(5000);
  void *x = f32s(n), *y = f32s(n), *count = i32s(n);
  TIMED(near_neighbours(n, x, y, 0.3f, count));
}
