/* ML: the gradients of a dense layer, all three in one nest. */
#include "harness.h"

KERNEL void dense_backward(int batch, int in, int out, const float *x, const float *w, const float *dy, float *dx,
                           float *dw, float *db) {
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < out; o++) {
      float g = dy[b * out + o];
      db[o] += g;
      for (int i = 0; i < in; i++) {
        dx[b * in + i] += w[o * in + i] * g;
        dw[o * in + i] += x[b * in + i] * g;
      }
    }
}

void run(void) {
  int batch = dim(384), in = dim(1024), out = dim(1000);
  float *x = f32s(batch * in), *w = f32s(out * in), *dy = f32s(batch * out);
  float *dx = f32s(batch * in), *dw = f32s(out * in), *db = f32s(out);
  TIMED(dense_backward(batch, in, out, x, w, dy, dx, dw, db));
}
