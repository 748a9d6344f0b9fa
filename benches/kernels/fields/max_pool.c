/* Two-by-two maximum pooling, channels first. */
#include "harness.h"

KERNEL void max_pool(int channels, int h, int w, const float in[channels][2 * h][2 * w], float out[channels][h][w]) {
  for (int c = 0; c < channels; c++)
    for (int y = 0; y < h; y++)
      for (int x = 0; x < w; x++) {
        float top = -1e30f;
        for (int dy = 0; dy < 2; dy++)
          for (int dx = 0; dx < 2; dx++)
            if (in[c][2 * y + dy][2 * x + dx] > top) top = in[c][2 * y + dy][2 * x + dx];
        out[c][y][x] = top;
      }
}

void run(void) {
  int channels = dim(96), h = dim(112), w = dim(112);
  void *in = f32s(channels * h * w * 4), *out = f32s(channels * h * w);
  TIMED(max_pool(channels, h, w, in, out));
}
