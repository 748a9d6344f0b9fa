/* A dense layer with a leaky rectifier. */
#include "harness.h"

KERNEL void leaky_layer(int n, int in, int out, const float *x, const float *w, float *y) {
  for (int s = 0; s < n; s++)
    for (int o = 0; o < out; o++) {
      float sum = -in / 4;
      for (int i = 0; i < in; i++) sum += x[s * in + i] * w[o * in + i];
      if (sum > 0)
        y[s * out + o] = sum;
      else
        y[s * out + o] = 0.01f * sum;
    }
}

void run(void) {
  int n = dim(500), in = dim(600), out = dim(700);
  void *x = f32s(n * in), *w = f32s(out * in), *y = f32s(n * out);
  TIMED(leaky_layer(n, in, out, x, w, y));
}
