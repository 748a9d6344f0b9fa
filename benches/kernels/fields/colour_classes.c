/* A weighted sum whose weight goes by the class of each cell. */
#include "harness.h"

KERNEL void colour_classes(int n, int m, const int *kind, const float *value, float *total) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      switch (kind[i * m + j] & 3) {
        case 0: total[j] += value[i * m + j]; break;
        case 1: total[j] -= value[i * m + j]; break;
        case 2: total[j] *= 0.5f; break;
        default: break;
      }
}

void run(void) {
  int n = dim(2000), m = dim(2100);
  void *kind = i32s(n * m), *value = f32s(n * m), *total = f32s(m);
  TIMED(colour_classes(n, m, kind, value, total));
}
