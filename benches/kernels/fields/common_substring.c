/* The length of the match that ends at each pair of places in two strings. */
#include "harness.h"

KERNEL void common_substring(int n, int m, const int *s, const int *t, int d[n + 1][m + 1]) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      if ((s[i - 1] & 3) == (t[j - 1] & 3))
        d[i][j] = d[i - 1][j - 1] + 1;
      else
        d[i][j] = 0;
}

void run(void) {
  int n = dim(2000), m = dim(2200);
  void *s = i32s(n), *t = i32s(m), *d = i32s((n + 1) * (m + 1));
  TIMED(common_substring(n, m, s, t, d));
}
