/* Physics: the velocity that point vortices induce on each other, over an array of structs. */
#include "harness.h"

struct vortex { double x, y, strength; };
struct velocity { double u, v; };

KERNEL void vortex_velocity(const struct vortex *p, struct velocity *out, int count, double core) {
  for (int i = 0; i < count; i++) {
    double u = 0, v = 0;
    for (int j = 0; j < count; j++) {
      double dx = p[i].x - p[j].x, dy = p[i].y - p[j].y;
      double swirl = p[j].strength / (dx * dx + dy * dy + core);
      u -= dy * swirl;
      v += dx * swirl;
    }
    out[i].u = u;
    out[i].v = v;
  }
}

void run(void) {
  int count = dim(7000);
  void *p = f64s(3 * count), *out = f64s(2 * count);
  TIMED(vortex_velocity(p, out, count, 1e-4));
}
