/* ML: an 8-bit dense layer with 32-bit sums, requantised and saturated. */
#include "harness.h"

KERNEL void quantised_dense(const signed char *x, const signed char *w, const int *bias, signed char *y, int rows,
                            int depth, int units) {
  for (int r = 0; r < rows; r++)
    for (int u = 0; u < units; u++) {
      int acc = bias[u];
      for (int d = 0; d < depth; d++) acc += (x[r * depth + d] + 3) * w[d * units + u];
      acc >>= 14;
      y[r * units + u] = acc > 127 ? 127 : acc < -128 ? -128 : acc;
    }
}

void run(void) {
  int rows = dim(256), depth = dim(768), units = dim(800);
  void *x = f32s(rows * depth / 4 + 1), *w = f32s(depth * units / 4 + 1);
  void *bias = i32s(units), *y = i32s(rows * units / 4 + 1);
  TIMED(quantised_dense(x, w, bias, y, rows, depth, units));
}
