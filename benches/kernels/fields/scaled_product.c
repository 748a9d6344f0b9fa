/* alpha times A times B-transposed plus beta times C, summed in double. */
#include "harness.h"

KERNEL void scaled_product(int m, int n, int k, float alpha, const float *a, const float *b, float beta,
                           float *c) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double dot = 0;
      for (int l = 0; l < k; l++) dot += a[i * k + l] * b[j * k + l];
      c[i * n + j] = alpha * dot + beta * c[i * n + j];
    }
}

void run(void) {
  int m = dim(500), n = dim(600), k = dim(700);
  float *a = f32s(m * k), *b = f32s(n * k), *c = f32s(m * n);
  TIMED(scaled_product(m, n, k, 1.5f, a, b, 0.5f, c));
}
