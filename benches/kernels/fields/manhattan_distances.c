/* Distances between all rows of two matrices. */
#include "harness.h"

KERNEL void manhattan_distances(int n, int m, int d, const float *a, const float *b, float *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      const float *p = a + i * d, *q = b + j * d;
      float sum = 0;
      for (int left = d; left--;) {
        float gap = *p++ - *q++;
        if (gap < 0) sum -= gap; else sum += gap;
      }
      *out++ = sum;
    }
}

void run(void) {
  int n = dim(600), m = dim(700), d = dim(100);
  void *a = f32s(n * d), *b = f32s(m * d), *out = f32s(n * m);
  TIMED(manhattan_distances(n, m, d, a, b, out));
}
