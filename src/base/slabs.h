/* The default source of a model's memory.

   Page faults would dominate loading, and misses in the TLB cost each run a few percent. So once a
   model needs a large block, all but its smallest come from slabs of huge pages, where a released
   block makes room for the next. */
#ifndef LINNET_BASE_SLABS_H
#define LINNET_BASE_SLABS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/lock.h"

/* It starts as all zero, and holds nothing once its blocks are released. */
typedef struct slab_list {
  lock lock;
  struct slab *first;
  bool huge_pages_are_dear; /* see pages_fill */
} slab_list;

/* NULL on failure. The alignment is at most that of a page. */
void *slabs_allocate(slab_list *list, size_t size, size_t alignment);

/* Releases all but the first `kept` bytes of a block. */
void slabs_shrink(slab_list *list, void *block, size_t size, size_t kept);

/* Makes the end of a block into a block of `tail` bytes, which it gives, if that leaves at least
   `kept` bytes and the block is in a slab. Otherwise it gives NULL. */
void *slabs_split(slab_list *list, void *block, size_t size, size_t kept, size_t tail);

/* Gives the pages that have fallen empty back to the system. */
void slabs_trim(slab_list *list);

#endif
