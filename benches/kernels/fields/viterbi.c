/* Dynamic programming: the Viterbi recursion, with back pointers. */
#include "harness.h"

KERNEL void viterbi(int steps, int states, const float *transition, const float *emission, float *score, int *from) {
  for (int t = 1; t < steps; t++)
    for (int s = 0; s < states; s++) {
      float best = -INFINITY;
      int argument = 0;
      for (int p = 0; p < states; p++) {
        float candidate = score[(t - 1) * states + p] - transition[p * states + s];
        if (candidate > best) {
          best = candidate;
          argument = p;
        }
      }
      score[t * states + s] = best - emission[t * states + s];
      from[t * states + s] = argument;
    }
}

void run(void) {
  int steps = dim(700), states = dim(300);
  float *transition = f32s(states * states), *emission = f32s(steps * states), *score = f32s(steps * states);
  int *from = i32s(steps * states);
  TIMED(viterbi(steps, states, transition, emission, score, from));
}
