/* A product of matrices of complex numbers, stored as pairs. */
#include "harness.h"

typedef struct { float re, im; } pair;

KERNEL void complex_product(int n, const pair *a, const pair *b, pair *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      pair s = {0, 0};
      for (int k = 0; k < n; k++) {
        s.re += a[i * n + k].re * b[k * n + j].re - a[i * n + k].im * b[k * n + j].im;
        s.im += a[i * n + k].re * b[k * n + j].im + a[i * n + k].im * b[k * n + j].re;
      }
      c[i * n + j] = s;
    }
}

void run(void) {
  int n = dim(450);
  void *a = f32s(2 * n * n), *b = f32s(2 * n * n), *c = f32s(2 * n * n);
  TIMED(complex_product(n, a, b, c));
}
