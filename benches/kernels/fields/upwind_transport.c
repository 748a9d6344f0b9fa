/* Transport across a grid whose two time levels share one array. */
#include "harness.h"

KERNEL void upwind_transport(int steps, int n, float g[2][n][n]) {
  for (int t = 0; t < steps; t++)
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n; x++)
        g[(t + 1) & 1][y][x] = 0.3f * (g[t & 1][y - 1][x] + g[t & 1][y + 1][x]) + 0.4f * g[t & 1][y][x - 1];
}

void run(void) {
  int steps = dim(50), n = dim(2600);
  void *g = f32s(2 * n * n);
  TIMED(upwind_transport(steps, n, g));
}
