/* Images: the sum of absolute differences between a patch and every place in an 8-bit image. */
#include "harness.h"

KERNEL void template_match(const unsigned char *image, int pitch, const unsigned char *patch, int pw, int ph,
                           int *score, int w, int h) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int sad = 0;
      for (int v = 0; v < ph; v++)
        for (int u = 0; u < pw; u++) {
          int d = image[(y + v) * pitch + x + u] - patch[v * pw + u];
          sad += d < 0 ? -d : d;
        }
      score[y * w + x] = sad;
    }
}

void run(void) {
  int w = dim(800), h = dim(600), pw = dim(15), ph = dim(15), pitch = w + pw;
  void *image = f32s(pitch * (h + ph) / 4 + 1), *patch = f32s(pw * ph / 4 + 1), *score = i32s(w * h);
  TIMED(template_match(image, pitch, patch, pw, ph, score, w, h));
}
