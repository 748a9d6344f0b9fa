/* Ways of writing loops that the lifter must see through. tests/all/front_ends.rs runs them with
   idioms_driver.c. A comment "statements: N" says how many the nest may have, however it is compiled. */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#define KERNEL(name) void name(int n, int m, double *o, const double *a, const double *b)
#define FOR(i, end) for (int i = 0; i < (end); i++)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

KERNEL(product_in_memory) { /* statements: 1 */
  FOR(i, n) FOR(j, n) FOR(k, m) o[i * n + j] += a[i * m + k] * b[k * n + j];
}

KERNEL(product_in_scalar) { /* statements: 2 */
  FOR(i, n) FOR(j, n) {
    double sum = 0;
    FOR(k, m) sum += a[i * m + k] * b[k * n + j];
    o[i * n + j] = sum;
  }
}

KERNEL(prefix_sums) { /* statements: 1 */
  FOR(i, n) {
    double last = o[i * m];
    for (int j = 1; j < m; j++) o[i * m + j] = last = last * 0.5 + a[j * n + i];
  }
}

KERNEL(relax_in_place) { /* statements: 1 */
  FOR(i, n) for (int j = 1; j < m - 1; j++) {
    double *row = o + i * m;
    row[j] = row[j - 1] * 0.25 + row[j] * 0.5 + row[j + 1] * 0.25;
  }
}

KERNEL(overwritten_copy) { /* statements: 4 */
  FOR(i, n) {
    double last = o[i * m];
    for (int j = 1; j < m; j++) {
      o[i * m + j] = last = last * 0.5 + a[j * n + i];
      o[i * m + m - j] = 1;
    }
  }
}

KERNEL(limit_ahead) { /* statements: 1 */
  size_t rows = MAX(n, 0), columns = MAX(m, 0);
  for (size_t j = 1; j + 1 < columns; j++)
    for (size_t i = 1; i + 1 < rows; i++) o[i * columns + j] = a[(i - 1) * columns + j] + a[(i + 1) * columns + j];
}

KERNEL(running_pointer) { /* statements: 1 */
  FOR(i, n) FOR(j, m) FOR(c, n) *o++ = a[j * n + i] + b[c];
}

KERNEL(running_index) { /* statements: 1 */
  int at = 3;
  FOR(i, n) {
    FOR(j, m) o[at++] = a[j * n + i];
    at += 2;
  }
}

KERNEL(counts_down) { /* statements: 1 */
  size_t rows = MAX(n, 0), columns = MAX(m, 0);
  for (size_t j = columns; j-- > 0;)
    for (size_t i = rows; i-- > 0;) o[i * columns + j] += a[i * columns + j];
}

KERNEL(breaks_on_counter) { /* statements: 2 */
  FOR(i, n) {
    double sum = 0;
    FOR(k, m) {
      if (i - k < 0) break;
      sum += b[k] * a[i - k];
    }
    o[i] = sum;
  }
}

KERNEL(breaks_midway) { /* statements: 5 */
  FOR(i, n) FOR(k, m) {
    o[k * n + i] += 1;
    if (k > i - 3) break;
    o[k * n + i] *= a[k];
  }
}

KERNEL(blocked_by_hand) { /* statements: 1 */
  for (int top = 0; top < n; top += 8)
    FOR(j, m) for (int i = top; i < MIN(top + 8, n); i++) o[i * m + j] = a[j * n + i];
}

KERNEL(clamped) { /* statements: 2 */
  FOR(j, m) FOR(i, n) o[i * m + j] = a[MIN(i + 1, n - 1) * m + j];
}

KERNEL(periodic) { /* statements: 4 */
  FOR(j, m) FOR(i, n) o[i * m + j] = a[(i + 1) % n * m + j] + a[i * m + (j + m - 1) % m];
}

KERNEL(distances) { /* statements: 2 */
  FOR(j, m) FOR(i, n) o[i * m + j] = a[abs(i - j)];
}

KERNEL(upsamples) { /* statements: 1 */
  FOR(j, m) FOR(i, n) o[i * m + j] = a[i / 2 * m + (j >> 1)];
}

KERNEL(looks_up) { /* statements: 1 */
  const unsigned char *bytes = (const unsigned char *)b;
  FOR(j, m) FOR(i, n) o[i * m + j] = a[j * 16 + (bytes[i] & 15)] + a[bytes[i + j]];
}

KERNEL(skips_diagonal) { /* statements: 2 */
  FOR(j, m) FOR(i, n) {
    if (i == j) continue;
    o[i * m + j] = fmax(fabs(a[j * n + i]), (double)i / (j + 1));
  }
}

KERNEL(inclusive_range) { /* statements: 1 */
  FOR(j, m) {
    _Bool done = 0;
    for (long i = 1; !done && i <= n; done = !(i < n), i += i < n) o[i * m + j] += a[j];
  }
}

KERNEL(final_counter) { /* statements: 7 */
  long last = 1;
  FOR(i, n) {
    long j = 0;
    for (; j < m; j++) o[j * n + i] += last--;
    last = j;
  }
}

KERNEL(fused_chain) { /* statements: 2 */
  FOR(i, n) o[i] = a[i] * 2;
  FOR(i, n) o[i] += b[i];
}

/* Each of the rest needs the kind of run-time check that it is named after. */

void no_overlap(int n, double *o, const double *a) {
  FOR(j, n) FOR(i, n) o[i * n + j] = a[i / 2 * n + j] + 1;
}

void no_wrap(int n, unsigned start, double *o) {
  FOR(j, n) FOR(i, n) if (start + i < 8) o[i * n + j] += j;
}

void in_row(int n, int stride, double *o) {
  FOR(j, n) FOR(i, n) o[i * stride + j] = o[i * stride + j] * 0.5 + i;
}

void invariant_load(const long *size, long *o) {
  for (long j = 0; j < *size; j++)
    for (long i = 0; i < *size; i++) o[i * 8 + j] = 3;
}

void unit_stride(long n, long down, long across, char *o) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) *(double *)(o + i * down + j * across) += j;
}

_Noreturn void out_of_bounds(void);

void no_exit(long n, long length, double *o) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) {
      if (i * n + j >= length) out_of_bounds();
      o[i * n + j] += j;
    }
}

void trip_count(int n, int m, double *o) {
  FOR(i, n) {
    FOR(j, m) *o++ += j;
    *o++ = 0;
  }
}
