/* The transitive closure of a graph. */
#include "harness.h"

KERNEL void reachability(int n, int edge[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      if (edge[i][k] & 1)
        for (int j = 0; j < n; j++) edge[i][j] |= edge[k][j];
}

void run(void) {
  int n = dim(800);
  void *edge = i32s(n * n);
  TIMED(reachability(n, edge));
}
