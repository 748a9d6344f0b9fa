/* A Fourier transform by its definition, from a table of roots. */
#include "harness.h"

KERNEL void fourier_sums(int n, const float *root_re, const float *root_im, const float *re, const float *im, float *out) {
  for (int k = 0; k < n; k++) {
    float sr = 0, si = 0, wr = 1, wi = 0;
    for (int t = 0; t < n; t++) {
      sr += re[t] * wr - im[t] * wi;
      si += re[t] * wi + im[t] * wr;
      float next = wr * root_re[k] - wi * root_im[k] + 0.5f;
      wi = (wr * root_im[k] + wi * root_re[k]) * 0.25f + 0.5f;
      wr = next * 0.25f;
    }
    out[2 * k] = sr;
    out[2 * k + 1] = si;
  }
}

void run(void) {
  int n = dim(3000);
  void *root_re = f32s(n), *root_im = f32s(n), *re = f32s(n), *im = f32s(n), *out = f32s(2 * n);
  TIMED(fourier_sums(n, root_re, root_im, re, im, out));
}
