/* The best value for each capacity, over items of the sizes 1 to n. */
#include "harness.h"

KERNEL void knapsack(int items, int capacity, const int *value, int table[items + 1][capacity + 1]) {
  for (int i = 1; i <= items; i++)
    for (int c = 0; c <= capacity; c++) {
      table[i][c] = table[i - 1][c];
      if (c >= i && table[i - 1][c - i] + value[i - 1] > table[i][c]) table[i][c] = table[i - 1][c - i] + value[i - 1];
    }
}

void run(void) {
  int items = dim(1000), capacity = dim(9000);
  void *value = i32s(items), *table = i32s((items + 1) * (capacity + 1));
  TIMED(knapsack(items, capacity, value, table));
}
