/* Generations of a cellular automaton. */
#include "harness.h"

KERNEL void game_of_life(int steps, int h, int w, int *cells, int *next) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < h - 1; y++)
      for (int x = 1; x < w - 1; x++) {
        int around = -(cells[y * w + x] & 1);
        for (int dy = -1; dy <= 1; dy++)
          for (int dx = -1; dx <= 1; dx++) around += cells[(y + dy) * w + x + dx] & 1;
        if (around == 3)
          next[y * w + x] = 1;
        else if (around == 2)
          next[y * w + x] = cells[y * w + x];
        else
          next[y * w + x] = 0;
      }
    for (int y = 1; y < h - 1; y++)
      for (int x = 1; x < w - 1; x++) cells[y * w + x] = next[y * w + x];
  }
}

void run(void) {
  int steps = dim(20), h = dim(1500), w = dim(1600);
  void *cells = i32s(h * w), *next = i32s(h * w);
  TIMED(game_of_life(steps, h, w, cells, next));
}
