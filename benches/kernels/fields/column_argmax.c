/* The largest value of each column, and its row. */
#include "harness.h"

KERNEL void column_argmax(int n, int m, const float *a, float *best, int *row) {
  for (int j = 0; j < m; j++) {
    best[j] = a[j];
    row[j] = 0;
    for (int i = 1; i < n; i++)
      if (a[i * m + j] > best[j]) {
        best[j] = a[i * m + j];
        row[j] = i;
      }
  }
}

void run(void) {
  int n = dim(3000), m = dim(3100);
  void *a = f32s(n * m), *best = f32s(m), *row = i32s(m);
  TIMED(column_argmax(n, m, a, best, row));
}
