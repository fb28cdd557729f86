#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

/* Linux before 5.14 refuses it, and fills pages as they are touched. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

char *pages_map(size_t size) {
  char *start =
      mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  size_t skipped = -(uintptr_t)start % HUGE_PAGE;
  if (skipped)
    munmap(start, skipped);
  munmap(start + skipped + size, HUGE_PAGE - skipped);
  madvise(start + skipped, size, MADV_HUGEPAGE);
  return start + skipped;
}

void pages_unmap(char *bytes, size_t size) { munmap(bytes, size); }

/* Unlike the time of day, this does not count the turns of other threads. */
static int64_t thread_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void pages_fill(char *bytes, bool *huge_are_dear) {
  enum { DEAR_NANOSECONDS = 1500000 };
  if (*huge_are_dear) {
    madvise(bytes, HUGE_PAGE, MADV_NOHUGEPAGE);
    madvise(bytes, HUGE_PAGE, MADV_POPULATE_WRITE);
    madvise(bytes, HUGE_PAGE, MADV_HUGEPAGE);
    return;
  }
  int64_t start = thread_nanoseconds();
  madvise(bytes, HUGE_PAGE, MADV_POPULATE_WRITE);
  *huge_are_dear = thread_nanoseconds() - start > DEAR_NANOSECONDS;
}

void pages_drop(char *bytes, size_t size) { madvise(bytes, size, MADV_DONTNEED); }
