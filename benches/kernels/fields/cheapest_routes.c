/* All-pairs shortest paths with a conditional store, in floats. */
#include "harness.h"

KERNEL void cheapest_routes(size_t n, float *fare) {
  for (size_t k = 0; k < n; k++)
    for (size_t i = 0; i < n; i++)
      for (size_t j = 0; j < n; j++)
        if (fare[i * n + k] + fare[k * n + j] < fare[i * n + j]) fare[i * n + j] = fare[i * n + k] + fare[k * n + j];
}

void run(void) {
  size_t n = dim(600);
  float *fare = f32s(n * n);
  TIMED(cheapest_routes(n, fare));
}
