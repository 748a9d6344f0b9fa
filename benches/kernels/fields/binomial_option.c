/* Finance: an American option rolled back through a binomial tree, in place. */
#include "harness.h"

KERNEL void binomial_option(int steps, double up, double down, const double *payoff, double *value) {
  for (int level = steps - 1; level >= 0; --level)
    for (int node = 0; node <= level; ++node) {
      double hold = up * value[node + 1] + down * value[node];
      double exercise = payoff[2 * node + steps - level];
      value[node] = hold > exercise ? hold : exercise;
    }
}

void run(void) {
  int steps = dim(22000);
  double *payoff = f64s(2 * steps + 1), *value = f64s(steps + 1);
  TIMED(binomial_option(steps, 0.51, 0.489, payoff, value));
}
