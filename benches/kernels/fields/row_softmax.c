/* Softmax of each row; expf may set errno. */
#include "harness.h"

KERNEL void row_softmax(int rows, int cols, const float *x, float *y) {
  for (int r = 0; r < rows; r++) {
    float top = x[r * cols], sum = 0;
    for (int c = 1; c < cols; c++) top = x[r * cols + c] > top ? x[r * cols + c] : top;
    for (int c = 0; c < cols; c++) sum += y[r * cols + c] = expf(x[r * cols + c] - top);
    for (int c = 0; c < cols; c++) y[r * cols + c] /= sum;
  }
}

void run(void) {
  int rows = dim(2000), cols = dim(1500);
  float *x = f32s(rows * cols), *y = f32s(rows * cols);
  TIMED(row_softmax(rows, cols, x, y));
}
