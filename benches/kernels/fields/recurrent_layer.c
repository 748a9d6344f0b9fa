/* ML: a recurrent layer with a hard tanh; each step needs the one before. */
#include "harness.h"

KERNEL void recurrent_layer(int steps, int inputs, int hidden, const float (*x)[inputs], const float (*wx)[inputs],
                            const float (*wh)[hidden], float (*h)[hidden]) {
  for (int t = 1; t < steps; t++)
    for (int j = 0; j < hidden; j++) {
      float a = 0;
      for (int i = 0; i < inputs; i++) a += wx[j][i] * x[t][i];
      for (int i = 0; i < hidden; i++) a -= wh[j][i] * h[t - 1][i];
      a *= 0.01f;
      h[t][j] = a > 1 ? 1 : a < -1 ? -1 : a;
    }
}

void run(void) {
  int steps = dim(400), inputs = dim(300), hidden = dim(384);
  void *x = f32s(steps * inputs), *wx = f32s(hidden * inputs), *wh = f32s(hidden * hidden);
  void *h = f32s(steps * hidden);
  TIMED(recurrent_layer(steps, inputs, hidden, x, wx, wh, h));
}
