/* A 3-by-3 filter on bytes, with saturation. */
#include "harness.h"

KERNEL void byte_sharpen(int h, int w, const unsigned char *in, const int *mask, unsigned char *out) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++) {
      int sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += in[(y + dy) * w + x + dx] * mask[3 * dy + dx + 4];
      sum >>= 9;
      out[y * w + x] = sum > 255 ? 255 : sum;
    }
}

void run(void) {
  int h = dim(2000), w = dim(3000);
  void *in = i32s(h * w / 4 + 1), *mask = i32s(9), *out = i32s(h * w / 4 + 1);
  TIMED(byte_sharpen(h, w, in, mask, out));
}
