/* A small network, run sample by sample through a hidden vector. */
#include "harness.h"

KERNEL void two_layer_network(int samples, int ins, int hiddens, int outs, const float *x, const float *w1, const float *w2, float *hidden, float *y) {
  for (int s = 0; s < samples; s++) {
    for (int h = 0; h < hiddens; h++) {
      float z = -20;
      for (int i = 0; i < ins; i++) z += w1[h * ins + i] * x[s * ins + i];
      hidden[h] = z > 0 ? z : 0;
    }
    for (int o = 0; o < outs; o++) {
      float z = 0;
      for (int h = 0; h < hiddens; h++) z += w2[o * hiddens + h] * hidden[h];
      y[s * outs + o] = z;
    }
  }
}

void run(void) {
  int samples = dim(600), ins = dim(300), hiddens = dim(400), outs = dim(100);
  void *x = f32s(samples * ins), *w1 = f32s(hiddens * ins), *w2 = f32s(outs * hiddens);
  void *hidden = f32s(hiddens), *y = f32s(samples * outs);
  TIMED(two_layer_network(samples, ins, hiddens, outs, x, w1, w2, hidden, y));
}
