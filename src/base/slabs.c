#include "base/slabs.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/pages.h"

enum {
  UNIT = 4 << 10,
  PAGE_UNITS = HUGE_PAGE / UNIT,
  WORD_UNITS = 64,
  SMALLEST_BLOCK = 8 << 10, /* smaller ones come from malloc */
  FIRST_BLOCK = 1 << 20,    /* and so do all, until one is this large */
  LARGE_BLOCK = 16 << 20,   /* empty pages wait for later blocks, but not beside one this large */
  SMALLEST_SLAB = 32 << 20,
  LARGEST_FILLED = 1 << 30, /* a larger block gets its memory only as it is touched */
};

#if defined(__SANITIZE_ADDRESS__) || defined(LINNET_SANITIZED)
enum { USES_SLABS = false }; /* so that every block is guarded */
#else
enum { USES_SLABS = true };
#endif

typedef struct slab {
  struct slab *next;
  char *bytes;
  int64_t units, units_in_use;
  int64_t too_long; /* no run of free units is this long */
  int64_t last_released;
  bool releases_descend; /* whether that unit lay below the one before */
  bool *has_memory;      /* for each huge page */
  uint64_t in_use[];     /* a bit for each unit */
} slab;

static int64_t units_for(size_t size) { return ceil_div((int64_t)size, UNIT); }

/* The first of these units that is in use, or that is free; their end if there is none. */
static int64_t find_unit(const slab *s, range units, bool in_use) {
  for (int64_t unit = units.begin; unit < units.end; unit += WORD_UNITS - unit % WORD_UNITS) {
    uint64_t word = s->in_use[unit / WORD_UNITS];
    uint64_t found = (in_use ? word : ~word) >> unit % WORD_UNITS;
    if (found)
      return min_i64(unit + __builtin_ctzll(found), units.end);
  }
  return units.end;
}

static void toggle_units(slab *s, range units) {
  for (int64_t unit = units.begin, count; unit < units.end; unit += count) {
    count = min_i64(WORD_UNITS - unit % WORD_UNITS, units.end - unit);
    s->in_use[unit / WORD_UNITS] ^= UINT64_MAX >> (WORD_UNITS - count) << unit % WORD_UNITS;
  }
}

/* The shortest free run that is long enough; empty if there is none. The one at the end is the last
   resort, since it has no memory yet. */
static range find_hole(slab *s, int64_t count) {
  range best = {0, 0};
  for (range hole = {0, 0};
       count < s->too_long && hole.end < s->units && range_size(best) != count;) {
    hole.begin = find_unit(s, (range){hole.end, s->units}, false);
    hole.end = find_unit(s, (range){hole.begin, s->units}, true);
    bool is_better = hole.end < s->units && range_size(hole) < range_size(best);
    if (range_size(hole) >= count && (range_size(best) == 0 || is_better))
      best = hole;
  }
  if (range_size(best) == 0)
    s->too_long = min_i64(s->too_long, count);
  return best;
}

static void drop_empty_pages(slab *s) {
  for (int64_t page = 0; page * PAGE_UNITS < s->units; page++) {
    range units = {page * PAGE_UNITS, (page + 1) * PAGE_UNITS};
    if (s->has_memory[page] && find_unit(s, units, true) == units.end) {
      pages_drop(s->bytes + page * HUGE_PAGE, HUGE_PAGE);
      s->has_memory[page] = false;
    }
  }
}

static void drop_all_empty_pages(const slab_list *list) {
  for (slab *s = list->first; s; s = s->next)
    drop_empty_pages(s);
}

static void fill_pages(slab_list *list, slab *s, range units) {
  if (range_size(units) >= LARGE_BLOCK / UNIT)
    drop_all_empty_pages(list);
  for (int64_t page = units.begin / PAGE_UNITS; page * PAGE_UNITS < units.end; page++) {
    if (!s->has_memory[page] && range_size(units) <= LARGEST_FILLED / UNIT)
      pages_fill(s->bytes + page * HUGE_PAGE, &list->huge_pages_are_dear);
    s->has_memory[page] = true;
  }
}

/* Weights are replaced by their packed forms in the order that they lie in, or in the reverse. With
   each form put at the far end of the hole, that one hole travels along and serves them all. */
static void *take_units(slab_list *list, slab *s, int64_t count) {
  range hole = find_hole(s, count);
  if (range_size(hole) == 0)
    return NULL;
  int64_t first = s->releases_descend && hole.end < s->units ? hole.end - count : hole.begin;
  toggle_units(s, (range){first, first + count});
  s->units_in_use += count;
  fill_pages(list, s, (range){first, first + count});
  return s->bytes + first * UNIT;
}

static void release_units(slab *s, range units) {
  toggle_units(s, units);
  s->units_in_use -= range_size(units);
  s->too_long = INT64_MAX;
  s->releases_descend = units.begin < s->last_released;
  s->last_released = units.begin;
}

static slab *create_slab(int64_t units) {
  units = round_up(max_i64(units, SMALLEST_SLAB / UNIT), PAGE_UNITS);
  size_t words = (size_t)(units / WORD_UNITS);
  slab *s = calloc(1, sizeof *s + words * sizeof *s->in_use + (size_t)(units / PAGE_UNITS));
  if (s)
    *s = (slab){.bytes = pages_map((size_t)units * UNIT),
                .units = units,
                .too_long = INT64_MAX,
                .has_memory = (bool *)(s->in_use + words)};
  if (s && s->bytes)
    return s;
  free(s);
  return NULL;
}

static void *take_from_slabs(slab_list *list, int64_t count) {
  int64_t total = 0;
  slab **link = &list->first;
  for (; *link; link = &(*link)->next) {
    void *block = take_units(list, *link, count);
    if (block)
      return block;
    total += (*link)->units;
  }
  /* Growing in proportion keeps the slabs few. Pages that no block touches cost nothing. */
  *link = create_slab(2 * count + total / 4);
  return *link ? take_units(list, *link, count) : NULL;
}

void *slabs_allocate(slab_list *list, size_t size, size_t alignment) {
  void *block = NULL;
  if (USES_SLABS && size >= SMALLEST_BLOCK) {
    lock_take(&list->lock);
    if (list->first || size >= FIRST_BLOCK)
      block = take_from_slabs(list, units_for(size));
    lock_release(&list->lock);
  }
  return block || posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

/* The link to the slab that holds a block, or else the one that ends the list. */
static slab **link_for(slab_list *list, const void *block) {
  slab **link = &list->first;
  while (*link && (uintptr_t)block - (uintptr_t)(*link)->bytes >= (size_t)(*link)->units * UNIT)
    link = &(*link)->next;
  return link;
}

static void shrink_in_slab(slab **link, const char *block, size_t size, size_t kept) {
  slab *s = *link;
  int64_t first = (block - s->bytes) / UNIT;
  release_units(s, (range){first + units_for(kept), first + units_for(size)});
  if (s->units_in_use == 0) {
    *link = s->next;
    pages_unmap(s->bytes, (size_t)s->units * UNIT);
    free(s);
  }
}

void slabs_shrink(slab_list *list, void *block, size_t size, size_t kept) {
  bool is_in_slab = false;
  if ((uintptr_t)block % UNIT == 0) {
    lock_take(&list->lock);
    slab **link = link_for(list, block);
    is_in_slab = *link != NULL;
    if (is_in_slab)
      shrink_in_slab(link, block, size, kept);
    lock_release(&list->lock);
  }
  if (!is_in_slab && kept == 0)
    free(block);
}

void *slabs_split(slab_list *list, void *block, size_t size, size_t kept, size_t tail) {
  int64_t units_left = units_for(size) - units_for(tail);
  if (tail < SMALLEST_BLOCK || units_left < max_i64(units_for(kept), 1))
    return NULL;
  lock_take(&list->lock);
  bool is_in_slab = *link_for(list, block) != NULL;
  lock_release(&list->lock);
  return is_in_slab ? (char *)block + units_left * UNIT : NULL;
}

void slabs_trim(slab_list *list) {
  lock_take(&list->lock);
  drop_all_empty_pages(list);
  lock_release(&list->lock);
}
