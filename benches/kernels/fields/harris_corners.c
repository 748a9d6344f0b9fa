/* Images: Harris corner response, one pass per stage. */
#include "harness.h"

#define P(image, dy, dx) image[(y + (dy)) * w + x + (dx)]

KERNEL void harris_corners(int h, int w, const float *restrict in, float *restrict gx, float *restrict gy,
                           float *restrict response) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      P(gx, 0, 0) = P(in, -1, 1) - P(in, -1, -1) + 2 * (P(in, 0, 1) - P(in, 0, -1)) + P(in, 1, 1) - P(in, 1, -1);
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      P(gy, 0, 0) = P(in, 1, -1) - P(in, -1, -1) + 2 * (P(in, 1, 0) - P(in, -1, 0)) + P(in, 1, 1) - P(in, -1, 1);
  for (int y = 2; y < h - 2; y++)
    for (int x = 2; x < w - 2; x++) {
      float xx = 0, xy = 0, yy = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
          xx += P(gx, dy, dx) * P(gx, dy, dx);
          xy += P(gx, dy, dx) * P(gy, dy, dx);
          yy += P(gy, dy, dx) * P(gy, dy, dx);
        }
      P(response, 0, 0) = xx * yy - xy * xy - 0.04f * (xx + yy) * (xx + yy);
    }
}

void run(void) {
  int h = dim(4000), w = dim(6000);
  float *in = f32s(h * w), *gx = f32s(h * w), *gy = f32s(h * w), *response = f32s(h * w);
  TIMED(harris_corners(h, w, in, gx, gy, response));
}
