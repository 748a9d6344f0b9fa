/* A convolution layer whose stride and window are arguments. */
#include "harness.h"

KERNEL void strided_conv(int outs, int ins, int size, int window, int stride, const float *in, const float *taps, float *out) {
  int side = (size - window) / stride + 1;
  for (int o = 0; o < outs; o++)
    for (int y = 0; y < side; y++)
      for (int x = 0; x < side; x++) {
        float sum = 0;
        for (int c = 0; c < ins; c++)
          for (int p = 0; p < window; p++)
            for (int q = 0; q < window; q++)
              sum += in[(c * size + y * stride + p) * size + x * stride + q] * taps[((o * ins + c) * window + p) * window + q];
        out[(o * side + y) * side + x] = sum;
      }
}

void run(void) {
  int outs = dim(48), ins = dim(24), size = dim(110), window = 3, stride = 1 + dim(30) / 30;
  void *in = f32s(ins * size * size), *taps = f32s(outs * ins * 9), *out = f32s(outs * size * size);
  TIMED(strided_conv(outs, ins, size, window, stride, in, taps, out));
}
