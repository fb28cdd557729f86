#include "formats/loans.h"

#include <stdlib.h>
#include <string.h>

typedef struct loan {
  constant *constant;
  const uint8_t *begin, *end;
} loan;

constant *loans_add(loans *l, size_t size, const stored_constant *stored) {
  constant *c = constant_lend(l->owner, size, stored);
  loan *items = c ? arena_grow(l->owner, l->items, l->count, sizeof *items) : NULL;
  if (!items)
    return NULL;
  l->items = items;
  items[l->count++] = (loan){c, stored->bytes, (const uint8_t *)stored->bytes + stored->size};
  return c;
}

static int last_first(const void *a, const void *b) {
  const uint8_t *first = ((const loan *)a)->end, *second = ((const loan *)b)->end;
  return (first < second) - (first > second);
}

static void release_mapping(void *file) { file_release(NULL, file); }

static linnet_status hand_over_mapping(arena *owner, file_contents *file, linnet_error *err) {
  file_contents *kept = arena_copy(owner, file, sizeof *file);
  if (kept)
    *file = (file_contents){0};
  if (!kept || !arena_defer(owner, release_mapping, kept))
    return budget_exhausted(owner->budget, err);
  return LINNET_OK;
}

static bool can_stay(const loan *lent) {
  enum { PLAIN_ALIGNMENT = 16 };
  return (uintptr_t)lent->begin % (lent->constant->forms ? MEMORY_ALIGNMENT : PLAIN_ALIGNMENT) == 0;
}

/* A block cut from the end of the file's, which touches no fresh memory and leaves no holes; or
   NULL. The loans that come before this one in the file have not been moved yet. */
static void *cut_from_file(const loans *l, const loan *lent, file_contents *file) {
  budget *b = l->owner->budget;
  bool is_first = lent + 1 == l->items + l->count;
  size_t end = (size_t)(lent->end - file->bytes);
  size_t needed = is_first ? 0 : (size_t)(lent[1].end - file->bytes);
  if (file->capacity > end + 4 * (size_t)FILE_MOST_SPARE)
    file->capacity = budget_shrink(b, file->bytes, file->capacity, end + FILE_MOST_SPARE);
  return budget_split(b, file->bytes, &file->capacity, needed, (size_t)(lent->end - lent->begin));
}

/* The place that the bytes of a loan have from now on, or NULL if memory ran out. */
static void *find_home(const loans *l, const loan *lent, file_contents *file) {
  if (file && file->is_mapped && can_stay(lent))
    return (void *)lent->begin;
  size_t size = (size_t)(lent->end - lent->begin);
  /* Small ones go elsewhere, or they would part the holes that packing the large ones leaves. */
  enum { LARGE = 64 << 10 };
  void *home = file && !file->is_mapped && size >= LARGE ? cut_from_file(l, lent, file) : NULL;
  home = home ? home : budget_allocate(l->owner->budget, size);
  return home ? memmove(home, lent->begin, size) : NULL;
}

linnet_status loans_settle(loans *l, file_contents *file, linnet_error *err) {
  bool is_in_use = false;
  if (l->count > 0)
    qsort(l->items, (size_t)l->count, sizeof *l->items, last_first);
  for (int64_t i = 0; i < l->count; i++) {
    const loan *lent = &l->items[i];
    void *home = NULL;
    if (constant_needs_loan(lent->constant) && !(home = find_home(l, lent, file)))
      return budget_exhausted(l->owner->budget, err);
    bool stays = home == lent->begin && file->is_mapped;
    constant_settle(lent->constant, home, stays);
    is_in_use |= stays;
  }
  return is_in_use ? hand_over_mapping(l->owner, file, err) : LINNET_OK;
}
