/* An arena owns many allocations and frees them all at once, so that error paths are short. */
#ifndef LINNET_BASE_ARENA_H
#define LINNET_BASE_ARENA_H

#include "base/budget.h"

/* Make one as (arena){.budget = b}. */
typedef struct arena {
  budget *budget;
  struct watch *watch; /* may tell whoever builds in the arena to give up; often NULL */
  struct arena_block *blocks;
  struct arena_cleanup *cleanups;
  char *next, *end;
} arena;

/* Zeroed memory for `count` items, or NULL. From 64 bytes up it is aligned to MEMORY_ALIGNMENT. */
void *arena_allocate(arena *a, int64_t count, size_t size);
#define ARENA_NEW(a, type, count) ((type *)arena_allocate(a, count, sizeof(type)))

/* Sets `pointer` to `count` zeroed items, or returns the failure from the calling function. */
#define TRY_NEW(pointer, a, count, err)                                                            \
  TRY(((pointer) = arena_allocate(a, count, sizeof(__typeof__(*(pointer)))))                       \
          ? LINNET_OK                                                                              \
          : budget_exhausted((a)->budget, err))

/* These give NULL when memory runs out. */
void *arena_copy(arena *a, const void *bytes, size_t size);
char *arena_string(arena *a, const char *chars, size_t length); /* adds the terminator */
char *arena_format(arena *a, const char *format, ...) PRINTF_LIKE(2);

/* Makes room for one more item in an array that only this function has grown, from NULL and 0.
   Returns the array, which may have moved, or NULL. */
void *arena_grow(arena *a, void *items, int64_t count, size_t size);

/* Has `cleanup` called when the arena is freed, latest first. On failure it is called at once. */
bool arena_defer(arena *a, void (*cleanup)(void *), void *argument);

/* Leaves the arena empty and usable. An arena may live in its own memory. */
void arena_free(arena *a);

#endif
