/* Calls the kernels of slices.rs, with the last slice whole and one element short. */
#include <setjmp.h>
#include <stdio.h>

typedef void Kernel(long, double *, long, const double *, long, const double *, long);
Kernel product, inclusive_stencil, chunked_product;

enum { N = 21, CELLS = N * N };
static double a[CELLS], b[CELLS], c[CELLS];
static jmp_buf escape;

void note_fallback(void) { printf("fell back "); }
void stop(void) { longjmp(escape, 1); }
void rust_eh_personality(void) {}

static void call(Kernel *kernel, long length) {
  for (int i = 0; i < CELLS; i++) a[i] = i % 13 / 7.0, b[i] = i % 11 / 3.0, c[i] = i;
  if (setjmp(escape)) puts("panicked");
  else kernel(N, c, CELLS, a, CELLS, b, length);
  for (int i = 0; i < CELLS; i++) printf("%a\n", c[i]);
}

int main(void) {
  Kernel *kernels[] = {product, inclusive_stencil, chunked_product};
  for (int i = 0; i < 6; i++) call(kernels[i / 2], CELLS - i % 2);
}
