/* Neighbour products on a lattice that wraps round. */
#include "harness.h"

KERNEL void ising_energy(int n, const int *spin, int *energy) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      int up = i == 0 ? n - 1 : i - 1, left = j == 0 ? n - 1 : j - 1;
      energy[i * n + j] = spin[i * n + j] * (spin[up * n + j] + spin[i * n + left]);
    }
}

void run(void) {
  int n = dim(2500);
  void *spin = i32s(n * n), *energy = i32s(n * n);
  TIMED(ising_energy(n, spin, energy));
}
