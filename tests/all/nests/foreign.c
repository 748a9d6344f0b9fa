/* Serves the calls that foreign.rs sends to standard input, until that ends. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HANG_SECONDS = 120 };

typedef intptr_t W;
typedef int64_t Nest(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W);
_Static_assert(WORDS == 20, "Nest takes every word");

static void receive(void *to, size_t bytes) {
  if (fread(to, 1, bytes, stdin) != bytes) exit(0);
}

int main(void) {
  char *arena = mmap((void *)ARENA, (2 * WINDOWS + 1) * WINDOW, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (arena != (char *)ARENA) abort();
  for (int i = 0; i < WINDOWS; i++)
    if (mprotect(arena + (2 * i + 1) * WINDOW, WINDOW, PROT_READ | PROT_WRITE)) abort();

  for (;;) {
    struct { char name[32]; int64_t words[WORDS], region_count; } call;
    struct { int64_t address, bytes; } regions[WINDOWS + 1];
    receive(&call, sizeof call);
    for (int i = 0; i < call.region_count; i++) {
      receive(&regions[i], sizeof regions[i]);
      receive((void *)(W)regions[i].address, regions[i].bytes);
    }

    Nest *nest = (Nest *)dlsym(RTLD_DEFAULT, call.name);
    const int64_t *w = call.words;
    alarm(HANG_SECONDS);
    errno = 0;
    int64_t result = nest(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
                          w[14], w[15], w[16], w[17], w[18], w[19]);
    int32_t error = errno;
    alarm(0);

    fwrite(&result, sizeof result, 1, stdout);
    fwrite(&error, sizeof error, 1, stdout);
    for (int i = 0; i < call.region_count; i++) fwrite((void *)(W)regions[i].address, 1, regions[i].bytes, stdout);
    fflush(stdout);
  }
}
