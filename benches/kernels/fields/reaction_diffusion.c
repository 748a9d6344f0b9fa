/* Physics: Gray-Scott reaction and diffusion, with the grids held in a struct. */
#include "harness.h"

typedef struct { long nx, ny; float *u, *v, *du, *dv; } Dish;

static inline float laplacian(const float *f, long at, long nx) {
  return f[at - 1] + f[at + 1] + f[at - nx] + f[at + nx] - 4 * f[at];
}

KERNEL void reaction_diffusion(Dish *d, int steps, float dt) {
  while (steps-- > 0) {
    for (long j = 1; j < d->ny - 1; j++)
      for (long i = 1; i < d->nx - 1; i++) {
        long at = j * d->nx + i;
        float rate = d->u[at] * d->v[at] * d->v[at];
        d->du[at] = 0.16f * laplacian(d->u, at, d->nx) - rate + 0.035f * (1 - d->u[at]);
        d->dv[at] = 0.08f * laplacian(d->v, at, d->nx) + rate - 0.1f * d->v[at];
      }
    for (long j = 1; j < d->ny - 1; j++)
      for (long i = 1; i < d->nx - 1; i++) {
        d->u[j * d->nx + i] += dt * d->du[j * d->nx + i];
        d->v[j * d->nx + i] += dt * d->dv[j * d->nx + i];
      }
  }
}

void run(void) {
  long nx = dim(2000), ny = dim(1800);
  Dish dish = {nx, ny, f32s(nx * ny), f32s(nx * ny), f32s(nx * ny), f32s(nx * ny)};
  int steps = dim(24);
  TIMED(reaction_diffusion(&dish, steps, 0.2f));
}
