/* Finance: the mean price and worst drawdown along each simulated path. */
#include "harness.h"

KERNEL void path_drawdown(int paths, int days, const float *shock, float volatility, float *average, float *worst) {
  for (int p = 0; p < paths; p++) {
    float price = 100, peak = 100, sum = 0, drawdown = 0;
    for (int d = 0; d < days; d++) {
      price *= 1 + volatility * (shock[(size_t)d * paths + p] - 0.5f);
      sum += price;
      peak = price > peak ? price : peak;
      float loss = (peak - price) / peak;
      drawdown = loss > drawdown ? loss : drawdown;
    }
    average[p] = sum / days;
    worst[p] = drawdown;
  }
}

void run(void) {
  int paths = dim(100000), days = dim(252);
  float *shock = f32s((size_t)paths * days), *average = f32s(paths), *worst = f32s(paths);
  TIMED(path_drawdown(paths, days, shock, 0.04f, average, worst));
}
