/* Each position as a weighted mean of those before it. */
#include "harness.h"

KERNEL void causal_mix(int n, int d, const float *weight, const float *value, float *out) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < d; k++) {
      float sum = 0, total = 0;
      for (int j = 0; j < n; j++) {
        if (j > i) break;
        sum += weight[i * n + j] * value[j * d + k];
        total += weight[i * n + j];
      }
      out[i * d + k] = sum / total;
    }
}

void run(void) {
  int n = dim(1000), d = dim(128);
  void *weight = f32s(n * n), *value = f32s(n * d), *out = f32s(n * d);
  TIMED(causal_mix(n, d, weight, value, out));
}
