/* The sum of absolute differences for each disparity of a stereo pair. */
#include "harness.h"

KERNEL void block_matching(int h, int w, int range, const int left[h][w], const int right[h][w], int best[h][w]) {
  for (int y = 0; y < h - 4; y++)
    for (int x = range; x < w - 4; x++) {
      int least = 1 << 30, where = 0;
      for (int d = 0; d < range; d++) {
        int cost = 0;
        for (int p = 0; p < 5; p++)
          for (int q = 0; q < 5; q++) cost += __builtin_abs(left[y + p][x + q] - right[y + p][x + q - d]);
        if (cost < least) least = cost, where = d;
      }
      best[y][x] = where;
    }
}

void run(void) {
  int h = dim(300), w = dim(500), range = dim(40);
  void *left = i32s(h * w), *right = i32s(h * w), *best = i32s(h * w);
  TIMED(block_matching(h, w, range, left, right, best));
}
