/* A cosine transform of each row, by a table. */
#include "harness.h"

KERNEL void cosine_transform(int rows, int n, const float *table, const float *in, float *out) {
  for (int r = 0; r < rows; r++)
    for (int k = 0; k < n; k++) {
      float sum = 0;
      for (int i = 0; i < n; i++) sum += in[r * n + i] * table[k * n + i];
      if (k == 0)
        out[r * n + k] = sum * 0.7071f;
      else
        out[r * n + k] = sum;
    }
}

void run(void) {
  int rows = dim(20000), n = dim(64);
  void *table = f32s(n * n), *in = f32s(rows * n), *out = f32s(rows * n);
  TIMED(cosine_transform(rows, n, table, in, out));
}
