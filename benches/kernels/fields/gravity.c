/* Pairwise attraction, with a square root that may set errno. */
#include "harness.h"

KERNEL void gravity(int n, const float *x, const float *y, const float *z, const float *mass, float *a) {
  for (int i = 0; i < n; i++) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < n; j++) {
      if (j == i) continue;
      float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      float r = sqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = mass[j] / (r * r * r);
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    a[3 * i] = ax, a[3 * i + 1] = ay, a[3 * i + 2] = az;
  }
}

void run(void) {
  int n = dim(6000);
  float *x = f32s(n), *y = f32s(n), *z = f32s(n), *mass = f32s(n), *a = f32s(3 * n);
  TIMED(gravity(n, x, y, z, mass, a));
}
