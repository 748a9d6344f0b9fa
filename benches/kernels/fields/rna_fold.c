/* The most base pairs of a strand, by intervals. */
#include "harness.h"

#define MAX(a, b) ((a) >= (b) ? (a) : (b))

KERNEL void rna_fold(int n, const int *base, int best[n][n]) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      best[i][j] = MAX(best[i][j], best[i][j - 1]);
      if (i + 1 < n) best[i][j] = MAX(best[i][j], best[i + 1][j]);
      if (i + 1 < n && i < j - 1)
        best[i][j] = MAX(best[i][j], best[i + 1][j - 1] + ((base[i] + base[j]) % 4 == 3));
      for (int k = i + 1; k < j; k++) best[i][j] = MAX(best[i][j], best[i][k] + best[k + 1][j]);
    }
}

void run(void) {
  int n = dim(1000);
  void *base = i32s(n), *best = i32s(n * n);
  TIMED(rna_fold(n, base, best));
}
