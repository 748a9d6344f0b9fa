// The textbook matrix product. Prints its time to standard error, and writes the result to standard output.
// Usage: matmul [SIZE]

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) void matmul(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1000;
  size_t cells = (size_t)n * n;
  double *a = malloc(3 * cells * sizeof(double));
  if (!a)
    return 1;
  double *b = a + cells, *c = b + cells;
  for (size_t i = 0; i < 3 * cells; i++)
    a[i] = rand() / (double)RAND_MAX;

  clock_t start = clock();
  matmul(n, c, a, b);
  fprintf(stderr, "%7.1f ms\n", (clock() - start) * 1e3 / CLOCKS_PER_SEC);
  return fwrite(c, sizeof(double), cells, stdout) != cells;
}
