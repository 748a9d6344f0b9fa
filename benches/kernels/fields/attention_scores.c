/* ML: scaled causal attention scores for several heads, packed as in a transformer. */
#include "harness.h"

KERNEL void attention_scores(float *att, const float *qkv, int T, int heads, int size, float scale) {
  int C = heads * size;
  for (int t = 0; t < T; t++)
    for (int h = 0; h < heads; h++) {
      const float *query = qkv + t * 3 * C + h * size;
      float *row = att + h * T * T + t * T;
      for (int t2 = 0; t2 <= t; t2++) {
        const float *key = qkv + t2 * 3 * C + C + h * size;
        float val = 0.0f;
        for (int i = 0; i < size; i++) val += query[i] * key[i];
        row[t2] = val * scale;
      }
    }
}

void run(void) {
  int T = dim(640), heads = dim(8), size = dim(64);
  float *att = f32s(heads * T * T), *qkv = f32s(T * 3 * heads * size);
  TIMED(attention_scores(att, qkv, T, heads, size, 0.125f));
}
