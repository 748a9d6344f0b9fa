/* Repeated products of a matrix with a vector, each scaled back. */
#include "harness.h"

KERNEL void power_steps(int steps, int n, const float m[n][n], float *v, float *w) {
  for (int s = 0; s < steps; s++) {
    float norm = 0;
    for (int i = 0; i < n; i++) {
      w[i] = 0;
      for (int j = 0; j < n; j++) w[i] += m[i][j] * v[j];
      norm += w[i] * w[i];
    }
    for (int i = 0; i < n; i++) v[i] = w[i] / sqrtf(norm);
  }
}

void run(void) {
  int steps = dim(40), n = dim(1000);
  void *m = f32s(n * n), *v = f32s(n), *w = f32s(n);
  TIMED(power_steps(steps, n, m, v, w));
}
