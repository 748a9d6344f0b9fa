/* Images: grey-scale dilation by a non-flat structuring element. */
#include "harness.h"

KERNEL void dilate(int rows, int cols, int size, const float *image, const float *element, float *result) {
  int stride = cols + size - 1;
  for (int r = 0; r < rows; r++) {
    float *line = result + r * cols;
    for (int c = 0; c < cols; c++) {
      float peak = -1e30f;
      for (int i = 0; i < size; i++) {
        const float *window = image + (r + i) * stride + c;
        for (int j = 0; j < size; j++) {
          float v = window[j] + element[i * size + j];
          if (v > peak) peak = v;
        }
      }
      line[c] = peak;
    }
  }
}

void run(void) {
  int rows = dim(1000), cols = dim(1200), size = 9;
  float *image = f32s((rows + size) * (cols + size)), *element = f32s(size * size), *result = f32s(rows * cols);
  TIMED(dilate(rows, cols, size, image, element, result));
}
