/* Signal processing: a long FIR filter that walks back through the signal with a pointer. */
#include "harness.h"

KERNEL void fir_filter(const float *signal, size_t length, const float *taps, size_t count, float *out) {
  for (size_t n = 0; n < length; ++n) {
    const float *x = signal + n + count - 1;
    float acc = 0.0f;
    for (size_t k = 0; k < count; ++k) acc += taps[k] * *x--;
    out[n] = acc;
  }
}

void run(void) {
  size_t length = dim(400000), count = dim(256);
  float *signal = f32s(length + count), *taps = f32s(count), *out = f32s(length);
  TIMED(fir_filter(signal, length, taps, count, out));
}
