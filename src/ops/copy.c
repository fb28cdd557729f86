/* Copying between strided views. */
#include <string.h>

#include "ops/walk.h"

/* A transposing copy takes strips this wide, so that the cache lines that it reads are used whole
   before they are evicted. */
enum { STRIP = 32 };

enum { SQUARE = sizeof(uint64_t) };

/* One axis of a copy, with its steps in bytes. */
typedef struct copy_axis {
  int64_t count, from_step, to_step;
} copy_axis;

static inline __attribute__((always_inline)) void
copy_strips(const char *from, char *to, copy_axis rows, copy_axis columns, size_t size) {
  for (int64_t strip = 0; strip < columns.count; strip += STRIP) {
    int64_t end = min_i64(strip + STRIP, columns.count);
    for (int64_t row = 0; row < rows.count; row++) {
#pragma GCC unroll 8
      for (int64_t column = strip; column < end; column++)
        memcpy(to + row * rows.to_step + column * columns.to_step,
               from + row * rows.from_step + column * columns.from_step, size);
    }
  }
}

/* Eight words, by swapping the corners of ever larger squares of their bytes. */
static void transpose_square(const char *from, int64_t from_step, char *to, int64_t to_step) {
  uint64_t words[SQUARE];
#pragma GCC unroll 8
  for (int i = 0; i < SQUARE; i++)
    memcpy(&words[i], from + i * from_step, SQUARE);
#pragma GCC unroll 3
  for (int round = 0; round < 3; round++) {
    int side = 1 << round, bits = 8 * side;
    uint64_t low_halves = UINT64_MAX / ((UINT64_C(1) << bits) + 1);
#pragma GCC unroll 8
    for (int i = 0; i < SQUARE; i++) {
      uint64_t change = i & side ? 0 : (words[i] >> bits ^ words[i | side]) & low_halves;
      words[i] ^= change << bits;
      words[i | side] ^= change;
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < SQUARE; i++)
    memcpy(to + i * to_step, &words[i], SQUARE);
}

/* Quantized weights take this way when their channels move last. */
static void copy_bytes(const char *from, char *to, copy_axis rows, copy_axis columns) {
  bool has_squares = rows.from_step == 1 && columns.to_step == 1 && columns.count % SQUARE == 0;
  for (; has_squares && rows.count >= SQUARE; rows.count -= SQUARE) {
    int64_t row = rows.count - SQUARE;
    for (int64_t column = 0; column < columns.count; column += SQUARE)
      transpose_square(from + row + column * columns.from_step, columns.from_step,
                       to + row * rows.to_step + column, rows.to_step);
  }
  copy_strips(from, to, rows, columns, 1);
}

static void copy_plane(const char *from, char *to, copy_axis rows, copy_axis columns, size_t size) {
  if (columns.from_step == (int64_t)size && columns.to_step == (int64_t)size) {
    for (int64_t row = 0; row < rows.count; row++)
      memcpy(to + row * rows.to_step, from + row * rows.from_step, (size_t)columns.count * size);
    return;
  }
  switch (size) {
  case 1: copy_bytes(from, to, rows, columns); break;
  case 2: copy_strips(from, to, rows, columns, 2); break;
  case 4: copy_strips(from, to, rows, columns, 4); break;
  default: copy_strips(from, to, rows, columns, 8); break;
  }
}

/* Takes an axis out of a walk, which then visits the start of each line along it. */
static copy_axis take_axis(walk *w, int axis, size_t size) {
  if (axis >= w->rank)
    return (copy_axis){.count = 1};
  copy_axis taken = {w->dims[axis], w->strides[0][axis] * (int64_t)size,
                     w->strides[1][axis] * (int64_t)size};
  w->total /= taken.count;
  w->dims[axis] = 1;
  return taken;
}

void tensor_copy(const tensor *from, const tensor *to) {
  walk w = walk_over(&to->info, 1, TENSORS(from, to));
  if (w.total == 0)
    return;
  int row_axis = 1;
  for (int axis = 2; axis < w.rank; axis++)
    if (w.strides[0][axis] == 1)
      row_axis = axis;
  size_t size = linnet_dtype_size(to->info.dtype);
  copy_axis columns = take_axis(&w, 0, size);
  copy_axis rows = take_axis(&w, row_axis, size);
  while (walk_next(&w))
    copy_plane((const char *)from->data + w.lines[0].first * (int64_t)size,
               (char *)to->data + w.lines[1].first * (int64_t)size, rows, columns, size);
}
