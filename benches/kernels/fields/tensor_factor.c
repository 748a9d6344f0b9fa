/* Linear algebra: a three-way tensor times a Khatri-Rao product, as in CP decomposition. */
#include "harness.h"

KERNEL void tensor_factor(int I, int J, int K, int R, const double *X, const double *B, const double *C, double *M) {
  int i, j, k, r;
  for (r = 0; r < R; r++)
    for (i = 0; i < I; i++) {
      M[i * R + r] = 0.0;
      for (j = 0; j < J; j++)
        for (k = 0; k < K; k++) M[i * R + r] += X[(i * J + j) * K + k] * B[j * R + r] * C[k * R + r];
    }
}

void run(void) {
  int I = dim(130), J = dim(120), K = dim(140), R = dim(32);
  double *X = f64s(I * J * K), *B = f64s(J * R), *C = f64s(K * R), *M = f64s(I * R);
  TIMED(tensor_factor(I, J, K, R, X, B, C, M));
}
