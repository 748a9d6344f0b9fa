/* Images: a summed-area table by running sums along rows, then down columns. */
#include "harness.h"

KERNEL void summed_area(unsigned *table, size_t rows, size_t cols) {
  for (size_t r = 0; r != rows; ++r)
    for (size_t c = 1; c != cols; ++c) table[r * cols + c] += table[r * cols + c - 1];
  for (size_t c = 0; c != cols; ++c)
    for (size_t r = 1; r != rows; ++r) table[r * cols + c] += table[(r - 1) * cols + c];
}

void run(void) {
  size_t rows = dim(3000), cols = dim(4000);
  unsigned *table = i32s(rows * cols);
  TIMED(summed_area(table, rows, cols));
}
