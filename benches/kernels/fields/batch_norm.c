/* ML: batch normalisation, one feature at a time. */
#include "harness.h"

KERNEL void batch_norm(long n, long features, const float *x, const float *gamma, const float *beta, float *y) {
  for (long f = 0; f < features; f++) {
    float mean = 0, variance = 0;
    for (long i = 0; i < n; i++) mean += x[i * features + f];
    mean /= n;
    for (long i = 0; i < n; i++) variance += (x[i * features + f] - mean) * (x[i * features + f] - mean);
    float scale = gamma[f] / sqrtf(variance / n + 1e-5f);
    for (long i = 0; i < n; i++) y[i * features + f] = (x[i * features + f] - mean) * scale + beta[f];
  }
}

void run(void) {
  long n = dim(6000), features = dim(1500);
  float *x = f32s(n * features), *gamma = f32s(features), *beta = f32s(features), *y = f32s(n * features);
  TIMED(batch_norm(n, features, x, gamma, beta, y));
}
