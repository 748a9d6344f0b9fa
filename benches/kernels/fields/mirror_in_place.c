/* Transposes a square matrix in place. */
#include "harness.h"

KERNEL void mirror_in_place(int n, double m[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      double kept = m[i][j];
      m[i][j] = m[j][i];
      m[j][i] = kept;
    }
}

void run(void) {
  int n = dim(2500);
  void *m = f64s(n * n);
  TIMED(mirror_in_place(n, m));
}
