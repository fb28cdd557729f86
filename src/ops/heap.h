/* A heap of the indices of keys, which gives the least key first, and equal keys by rising index.
   It stands in for qsort, which may allocate and cannot stop after k keys. */
#ifndef LINNET_OPS_HEAP_H
#define LINNET_OPS_HEAP_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A number whose unsigned order is that of the reals, with NaN the greatest. */
static inline uint64_t real_key(double real) {
  if (isnan(real))
    return UINT64_MAX;
  uint64_t bits;
  real += 0.0; /* minus zero becomes zero */
  memcpy(&bits, &real, sizeof bits);
  return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

typedef struct heap {
  const uint64_t *keys;
  int64_t *indices, count;
} heap;

static inline bool heap_precedes(const heap *h, int64_t a, int64_t b) {
  return (h->keys[a] < h->keys[b]) | ((h->keys[a] == h->keys[b]) & (a < b));
}

/* Moves an index down to where it belongs, as after its key has grown. */
static inline void heap_sink(heap h, int64_t place) {
  int64_t sinking = h.indices[place];
  for (int64_t child = 2 * place + 1; child < h.count; place = child, child = 2 * place + 1) {
    child += child + 1 < h.count && heap_precedes(&h, h.indices[child + 1], h.indices[child]);
    if (!heap_precedes(&h, h.indices[child], sinking))
      break;
    h.indices[place] = h.indices[child];
  }
  h.indices[place] = sinking;
}

/* Makes a heap of indices that are in any order. */
static inline heap heap_arranged(heap h) {
  for (int64_t place = h.count / 2 - 1; place >= 0; place--)
    heap_sink(h, place);
  return h;
}

static inline int64_t heap_pop(heap *h) {
  int64_t least = h->indices[0];
  h->indices[0] = h->indices[--h->count];
  heap_sink(*h, 0);
  return least;
}

#endif
