/* The cheapest order in which to multiply a chain of matrices. */
#include "harness.h"

KERNEL void chain_order(int n, const int *size, int cost[n][n]) {
  for (int i = 0; i < n; i++) cost[i][i] = 0;
  for (int length = 2; length <= n; length++)
    for (int i = 0; i + length <= n; i++) {
      int j = i + length - 1;
      cost[i][j] = 1 << 30;
      for (int k = i; k < j; k++) {
        int price = cost[i][k] + cost[k + 1][j] + size[i] * size[k + 1] * size[j + 1] / 64;
        if (price < cost[i][j]) cost[i][j] = price;
      }
    }
}

void run(void) {
  int n = dim(700);
  void *size = i32s(n + 1), *cost = i32s(n * n);
  TIMED(chain_order(n, size, cost));
}
