/* Nine-point averaging in place. */
#include "harness.h"

KERNEL void box_smooth(int passes, int n, float g[n][n]) {
  for (int p = 0; p < passes; p++)
    for (int i = 1; i <= n - 2; i++)
      for (int j = 1; j <= n - 2; j++)
        g[i][j] = (g[i - 1][j - 1] + g[i - 1][j] + g[i - 1][j + 1] + g[i][j - 1] + g[i][j] + g[i][j + 1] +
                   g[i + 1][j - 1] + g[i + 1][j] + g[i + 1][j + 1]) / 9.0f;
}

void run(void) {
  int passes = dim(8), n = dim(1400);
  void *g = f32s(n * n);
  TIMED(box_smooth(passes, n, g));
}
