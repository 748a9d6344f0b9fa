/* Integer sums of each row and of each column, in one pass. */
#include "harness.h"

KERNEL void row_totals(int h, int w, const int table[h][w], int *rows, int *columns) {
  for (int r = 0; r < h; r++)
    for (int c = 0; c < w; c++) {
      rows[r] += table[r][c];
      columns[c] += table[r][c];
    }
}

void run(void) {
  int h = dim(2000), w = dim(2200);
  void *table = i32s(h * w), *rows = i32s(h), *columns = i32s(w);
  TIMED(row_totals(h, w, table, rows, columns));
}
