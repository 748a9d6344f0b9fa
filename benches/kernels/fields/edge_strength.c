/* The Sobel filter, with its borders set to zero. */
#include "harness.h"

KERNEL void edge_strength(int h, int w, const float *in, float *out) {
  static const float across[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  for (int x = 0; x < w; x++)
    for (int y = 0; y < h; y++) {
      if (x == 0 || y == 0 || x == w - 1 || y == h - 1) {
        out[y * w + x] = 0;
        continue;
      }
      float gx = 0, gy = 0;
      for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
          gx += across[i][j] * in[(y + i - 1) * w + x + j - 1];
          gy += across[j][i] * in[(y + i - 1) * w + x + j - 1];
        }
      out[y * w + x] = sqrtf(gx * gx + gy * gy);
    }
}

void run(void) {
  int h = dim(1500), w = dim(1700);
  void *in = f32s(h * w), *out = f32s(h * w);
  TIMED(edge_strength(h, w, in, out));
}
