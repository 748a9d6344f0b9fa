/* A low-pass filter that keeps every fourth sample. */
#include "harness.h"

KERNEL void decimate(int n, int taps, const float *h, const float *x, float *y) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int k = 0; k < taps; k++) sum += h[k] * x[4 * i + k];
    y[i] = sum;
  }
}

void run(void) {
  int n = dim(500000), taps = dim(64);
  void *h = f32s(taps), *x = f32s(4 * n + taps), *y = f32s(n);
  TIMED(decimate(n, taps, h, x, y));
}
