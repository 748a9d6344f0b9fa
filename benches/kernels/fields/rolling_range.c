/* The spread within a window that slides along a series. */
#include "harness.h"

KERNEL void rolling_range(int n, int width, const float *x, float *range) {
  for (int i = width; i < n; i++) {
    float low = x[i], high = x[i];
    for (int j = i - width; j < i; j++) {
      if (x[j] < low) low = x[j];
      if (x[j] > high) high = x[j];
    }
    range[i] = high - low;
  }
}

void run(void) {
  int n = dim(1000000), width = dim(50);
  void *x = f32s(n), *range = f32s(n);
  TIMED(rolling_range(n, width, x, range));
}
