/* Calls the kernels of idioms.c. Each line of output names a call, hashes all memory after it, and says
   whether original loops ran in place of rebuilt ones. KERNELS lists those of the common signature. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define X(name) void name(int, int, double *, const double *, const double *);
KERNELS
#undef X
void no_overlap(int, double *, const double *);
void no_wrap(int, unsigned, double *);
void in_row(int, int, double *);
void invariant_load(const long *, long *);
void unit_stride(long, long, long, char *);
void no_exit(long, long, double *);
void trip_count(int, int, double *);

enum { LENGTH = 8192 };
static double memory[3 * LENGTH];
static int fell_back;
static jmp_buf escape;

void note_fallback(void) { fell_back = 1; }
_Noreturn void out_of_bounds(void) { longjmp(escape, 1); }

static void fill(void) {
  for (int i = 0; i < 3 * LENGTH; i++) memory[i] = (i * 37 % 101 - 50) / 7.0;
  fell_back = 0;
}

static void report(const char *kernel, const char *scenario) {
  unsigned long hash = 0, word;
  for (int i = 0; i < 3 * LENGTH; i++) {
    memcpy(&word, &memory[i], sizeof word);
    hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15;
  }
  printf("%s %s %lx %d\n", kernel, scenario, hash, fell_back);
}

#define CALL(scenario, kernel, ...)         \
  fill();                                   \
  if (!setjmp(escape)) kernel(__VA_ARGS__); \
  report(#kernel, scenario);

int main(void) {
  double *const o = memory + 64, *const a = memory + LENGTH, *const b = memory + 2 * LENGTH;
  static int size;
#define X(kernel)                                              \
  CALL("ordinary", kernel, 19, 13, o, a, b)                    \
  CALL("ordinary", kernel, 11, 23, o, a, b)                    \
  CALL("overlapping", kernel, 19, 13, o, o + 5, o + 9)         \
  for (size = 0; size < 25; size++) {                          \
    CALL("small", kernel, size / 5 - 1, size % 5 - 1, o, a, b) \
  }
  KERNELS

  /* The second call's source ends with the first cell that it writes. */
  CALL("ordinary", no_overlap, 16, o + 128, o)
  CALL("hostile", no_overlap, 16, o + 127, o)
  CALL("ordinary", no_wrap, 16, 5, o)
  CALL("hostile", no_wrap, 16, -5u, o)
  CALL("ordinary", in_row, 16, 16, o)
  CALL("hostile", in_row, 16, 15, o)
  long *const words = (long *)o;
  CALL("ordinary", invariant_load, (words[-1] = 8, words - 1), words)
  CALL("hostile", invariant_load, (words[9] = 8, words + 9), words)
  CALL("ordinary", unit_stride, 16, 128, 8, (char *)o)
  CALL("hostile", unit_stride, 16, 8, 16, (char *)o)
  CALL("ordinary", no_exit, 16, 256, o)
  CALL("hostile", no_exit, 16, 255, o)
  CALL("ordinary", trip_count, 16, 9, o)
  CALL("hostile", trip_count, 16, -2, o)
}
