/* Put before each kernel. T and PROBES come from the command line. */
#define FOR(i, from, to) for (long i = from; i < to; i++)
#define A(i, j) a[(i) * w + (j)]
#define B(i, j) b[(i) * w + (j)]
#define C(i, j) c[(i) * w + (j)]
#define CLAMP(i, size) ((i) < 0 ? 0 : (i) >= size ? size - 1 : (i))

typedef unsigned long Wide __attribute__((aligned(4), may_alias));

double sqrt(double), log(double);
void probe(int field, int value) { ((volatile int *)PROBES)[field] = value; }

#ifndef APART
#define APART
#endif
static void sweep(long m, T *APART from, T *APART to) { FOR(j, 1, m - 1) to[j] = (from[j - 1] + from[j + 1]) / 2; }
