/* The rank of each key, by counting the smaller ones. */
#include "harness.h"

KERNEL void rank_by_count(int n, const float *key, int *rank) {
  for (int i = 0; i < n; i++) {
    rank[i] = 0;
    for (int j = 0; j < n; j++)
      if (key[j] < key[i]) rank[i]++;
  }
}

void run(void) {
  int n = dim(8000);
  void *key = f32s(n), *rank = i32s(n);
  TIMED(rank_by_count(n, key, rank));
}
