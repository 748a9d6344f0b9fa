/* Moves the channels of a batch of images last. */
#include "harness.h"

KERNEL void permute_axes(size_t n, size_t c, size_t hw, const float *in, float *out) {
  for (size_t b = 0; b < n; b++)
    for (size_t k = 0; k < c; k++)
      for (size_t p = 0; p < hw; p++) out[(b * hw + p) * c + k] = in[(b * c + k) * hw + p];
}

void run(void) {
  size_t n = dim(8), c = dim(96), hw = dim(12000);
  void *in = f32s(n * c * hw), *out = f32s(n * c * hw);
  TIMED(permute_axes(n, c, hw, in, out));
}
