/* The longest rising subsequence that ends at each element. */
#include "harness.h"

KERNEL void longest_rise(int n, const int *a, int *length) {
  for (int i = 0; i < n; i++) {
    length[i] = 1;
    for (int j = 0; j < i; j++)
      if (a[j] < a[i] && length[j] + 1 > length[i]) length[i] = length[j] + 1;
  }
}

void run(void) {
  int n = dim(8000);
  void *a = i32s(n), *length = i32s(n);
  TIMED(longest_rise(n, a, length));
}
