/* Dynamic programming: the Levenshtein table of two sequences. */
#include "harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

KERNEL void edit_distance(const int *s, int m, const int *t, int n, int d[m + 1][n + 1]) {
  for (int i = 0; i <= m; i++) d[i][0] = i;
  for (int j = 0; j <= n; j++) d[0][j] = j;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      int replace = d[i - 1][j - 1] + (s[i - 1] != t[j - 1]);
      int gap = MIN(d[i - 1][j], d[i][j - 1]) + 1;
      d[i][j] = MIN(replace, gap);
    }
}

void run(void) {
  int m = dim(5000), n = dim(5000);
  void *s = i32s(m), *t = i32s(n), *d = i32s((m + 1) * (n + 1));
  TIMED(edit_distance(s, m, t, n, d));
}
