/* The correlation of columns, with means and deviations found first. */
#include "harness.h"

KERNEL void standardise_columns(int rows, int cols, float x[rows][cols], float *mean, float *spread, float r[cols][cols]) {
  for (int c = 0; c < cols; c++) {
    float total = 0;
    for (int i = 0; i < rows; i++) total += x[i][c];
    mean[c] = total / rows;
    float squares = 0;
    for (int i = 0; i < rows; i++) squares += (x[i][c] - mean[c]) * (x[i][c] - mean[c]);
    spread[c] = sqrtf(squares / rows);
    if (spread[c] < 1e-3f) spread[c] = 1;
  }
  for (int i = 0; i < rows; i++)
    for (int c = 0; c < cols; c++) x[i][c] = (x[i][c] - mean[c]) / (sqrtf(rows) * spread[c]);
  for (int a = 0; a < cols; a++) {
    r[a][a] = 1;
    for (int b = a + 1; b < cols; b++) {
      float s = 0;
      for (int i = 0; i < rows; i++) s += x[i][a] * x[i][b];
      r[a][b] = r[b][a] = s;
    }
  }
}

void run(void) {
  int rows = dim(900), cols = dim(600);
  void *x = f32s(rows * cols), *mean = f32s(cols), *spread = f32s(cols), *r = f32s(cols * cols);
  TIMED(standardise_columns(rows, cols, x, mean, spread, r));
}
