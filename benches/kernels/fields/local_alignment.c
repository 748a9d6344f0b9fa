/* The best local alignment score of two sequences. */
#include "harness.h"

KERNEL void local_alignment(int n, int m, const int *s, const int *t, int *score, int *result) {
  int best = 0;
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      int v = score[(i - 1) * (m + 1) + j - 1] + ((s[i - 1] & 3) == (t[j - 1] & 3) ? 2 : -1);
      if (score[(i - 1) * (m + 1) + j] - 1 > v) v = score[(i - 1) * (m + 1) + j] - 1;
      if (score[i * (m + 1) + j - 1] - 1 > v) v = score[i * (m + 1) + j - 1] - 1;
      if (v < 0) v = 0;
      score[i * (m + 1) + j] = v;
      if (v > best) best = v;
    }
  *result = best;
}

void run(void) {
  int n = dim(2000), m = dim(2200);
  void *s = i32s(n), *t = i32s(m), *score = i32s((n + 1) * (m + 1)), *result = i32s(1);
  TIMED(local_alignment(n, m, s, t, score, result));
}
