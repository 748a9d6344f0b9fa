/* Integer products of rows with rows, whose sums LLVM already vectorises. */
#include "harness.h"

KERNEL void integer_dots(int m, int n, int k, const short *a, const short *b, int *c) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      int sum = 0;
      for (int l = 0; l < k; l++) sum += a[i * k + l] * b[j * k + l];
      c[i * n + j] = sum;
    }
}

void run(void) {
  int m = dim(600), n = dim(700), k = dim(1024);
  void *a = i32s(m * k), *b = i32s(n * k), *c = i32s(m * n);
  TIMED(integer_dots(m, n, k, a, b, c));
}
