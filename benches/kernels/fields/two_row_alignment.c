/* An alignment score that keeps only the last two rows of its table. */
#include "harness.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))

KERNEL void two_row_alignment(int n, int m, const int *s, const int *t, int row[2][m + 1]) {
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      int match = row[(i - 1) % 2][j - 1] + ((s[i - 1] & 3) == (t[j - 1] & 3));
      int gap = MAX(row[(i - 1) % 2][j], row[i % 2][j - 1]) - 1;
      row[i % 2][j] = MAX(match, gap);
    }
}

void run(void) {
  int n = dim(3000), m = dim(3300);
  void *s = i32s(n), *t = i32s(m), *row = i32s(2 * (m + 1));
  TIMED(two_row_alignment(n, m, s, t, row));
}
