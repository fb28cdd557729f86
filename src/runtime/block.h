/* Working memory that grows to the most that was asked of it, so that a steady run allocates
 * nothing. */
#ifndef LINNET_RUNTIME_BLOCK_H
#define LINNET_RUNTIME_BLOCK_H

#include "base/budget.h"
#include "base/checked.h"

typedef struct block {
  char *bytes;
  size_t size;
} block;

/* The room that one part of a block takes, so that the next is aligned too. */
static inline size_t aligned_size(size_t size) {
  return (size_t)round_up((int64_t)size, MEMORY_ALIGNMENT);
}

static inline void block_release(block *b, budget *from) {
  budget_release(from, b->bytes, b->size);
  *b = (block){0};
}

/* Growing loses the contents. */
static inline linnet_status block_reserve(block *b, size_t size, budget *from, linnet_error *err) {
  if (b->bytes && size <= b->size)
    return LINNET_OK;
  /* Sizes that creep up, as a decoder's do, would otherwise need a new block each time. */
  size_t generous = b->size + b->size / 4;
  block_release(b, from);
  b->size = size < generous ? generous : size;
  b->bytes = budget_allocate(from, b->size);
  budget_trim(from); /* planning, which has just ended, leaves holes */
  if (b->bytes)
    return LINNET_OK;
  b->size = 0;
  return budget_exhausted(from, err);
}

static inline bool block_holds(const block *b, const void *address) {
  return b->bytes && (uintptr_t)address - (uintptr_t)b->bytes <= b->size;
}

#endif
