/* What a kernel needs from harness.c, which the optimiser never sees. */
#include <math.h>
#include <stddef.h>

#define KERNEL __attribute__((noinline))

/* `full` scaled by the command line's factor; never below 3. */
int dim(int full);

/* Buffers of repeatable pseudo-random values. All of them are hashed after the first call. */
void *f64s(size_t count);
void *f32s(size_t count);
void *i32s(size_t count);

/* Has a buffer that the kernel file owns filled and hashed like the others. */
void adopt_f64s(void *data, size_t count);

/* Makes an n-by-n matrix symmetric with a heavy diagonal, so that it factorises. */
void make_dominant(int n, double *matrix);

/* Runs `call` on fresh inputs until the best time is steady. */
int next_sample(void);
#define TIMED(call) while (next_sample()) call

/* Each kernel file defines this. */
void run(void);
