/* Each pixel less the mean of the square around it, cut off at the edges. */
#include "harness.h"

KERNEL void local_contrast(int h, int w, int r, const float *in, float *out) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int v = y - r; v <= y + r; v++)
        for (int u = x - r; u <= x + r; u++)
          if (v >= 0 && v < h && u >= 0 && u < w) sum += in[v * w + u];
      out[y * w + x] = in[y * w + x] - sum / ((2 * r + 1) * (2 * r + 1));
    }
}

void run(void) {
  int h = dim(900), w = dim(1200), r = dim(3);
  void *in = f32s(h * w), *out = f32s(h * w);
  TIMED(local_contrast(h, w, r, in, out));
}
