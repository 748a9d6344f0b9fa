/* Many products of 6-by-6 matrices. */
#include "harness.h"

KERNEL void small_batches(int count, const double (*a)[6][6], const double (*b)[6][6], double (*c)[6][6]) {
  for (int m = 0; m < count; m++)
    for (int i = 0; i < 6; i++)
      for (int j = 0; j < 6; j++) {
        double sum = 0;
        for (int k = 0; k < 6; k++) sum += a[m][i][k] * b[m][k][j];
        c[m][i][j] = sum;
      }
}

void run(void) {
  int count = dim(20000);
  void *a = f64s(36 * count), *b = f64s(36 * count), *c = f64s(36 * count);
  TIMED(small_batches(count, a, b, c));
}
