/* A wave on a membrane, with three buffers in a ring. */
#include "harness.h"

KERNEL void three_level_wave(int steps, int n, float *before, float *now, float *next) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++) {
        int at = y * n + x;
        next[at] = now[at] - before[at] + 0.25f * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1]);
      }
    float *oldest = before;
    before = now, now = next, next = oldest;
  }
}

void run(void) {
  int steps = dim(50), n = dim(2400);
  void *before = f32s(n * n), *now = f32s(n * n), *next = f32s(n * n);
  TIMED(three_level_wave(steps, n, before, now, next));
}
