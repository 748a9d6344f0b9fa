/* Normalises each row to zero mean and unit variance. */
#include "harness.h"

KERNEL void layer_norm(int rows, int width, const float *x, const float *gain, float *y) {
  for (int r = 0; r < rows; r++, x += width, y += width) {
    float mean = 0, spread = 0;
    for (int c = 0; c < width; c++) mean += x[c];
    mean /= width;
    for (int c = 0; c < width; c++) spread += (x[c] - mean) * (x[c] - mean);
    float scale = 1 / sqrtf(spread / width + 1e-5f);
    for (int c = 0; c < width; c++) y[c] = (x[c] - mean) * scale * gain[c];
  }
}

void run(void) {
  int rows = dim(8000), width = dim(768);
  float *x = f32s(rows * width), *gain = f32s(width), *y = f32s(rows * width);
  TIMED(layer_norm(rows, width, x, gain, y));
}
