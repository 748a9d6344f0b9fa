/* The longest common subsequence of two strings. */
#include "harness.h"

KERNEL void common_subsequence(int n, int m, const int *s, const int *t, int length[n + 1][m + 1]) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      if (s[i - 1] % 4 == t[j - 1] % 4)
        length[i][j] = length[i - 1][j - 1] + 1;
      else if (length[i - 1][j] >= length[i][j - 1])
        length[i][j] = length[i - 1][j];
      else
        length[i][j] = length[i][j - 1];
}

void run(void) {
  int n = dim(2000), m = dim(2200);
  void *s = i32s(n), *t = i32s(m), *length = i32s((n + 1) * (m + 1));
  TIMED(common_subsequence(n, m, s, t, length));
}
