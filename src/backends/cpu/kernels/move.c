/* Copies planes: by rows, by filling, by transposing in registers, or element by element. */
#include "backends/cpu/kernels/move.h"

#include "backends/cpu/simd/lanes.h"

/* From this many bytes on, memcpy's own alignment and streaming are worth its call. */
enum { LONG_ROW = 2048 };

SIMD_INLINE char *plane_at(plane p, size_t row, size_t column) {
  return p.data + (ptrdiff_t)row * p.row_step + (ptrdiff_t)column * p.column_step;
}

SIMD_INLINE plane plane_flipped(plane p) { return (plane){p.data, p.column_step, p.row_step}; }

/* Rows of at least `piece` bytes, as pieces of which the last may overlap the one before. */
SIMD_INLINE void copy_rows_by(plane to, plane from, size_t rows, size_t bytes, size_t piece) {
  size_t last = bytes - piece;
  if (last == 0 && piece < VECTOR_BYTES) {
    UNROLL_BY(4)
    for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step)
      memcpy(to.data, from.data, piece);
    return;
  }
  for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step) {
    if (piece < VECTOR_BYTES) {
      memcpy(to.data, from.data, piece);
      memcpy(to.data + last, from.data + last, piece);
      continue;
    }
    for (size_t done = 0; done < last; done += piece)
      vbyte_store(to.data + done, vbyte_load(from.data + done));
    vbyte_store(to.data + last, vbyte_load(from.data + last));
  }
}

static void copy_rows(plane to, plane from, size_t rows, size_t bytes) {
  if (bytes >= LONG_ROW) {
    for (size_t row = 0; row < rows; row++)
      memcpy(plane_at(to, row, 0), plane_at(from, row, 0), bytes);
    return;
  }
#ifdef HAS_FREE_MASKS
  if (bytes > VECTOR_BYTES / 2 && bytes < VECTOR_BYTES) {
    for (; rows > 0; rows--, to.data += to.row_step, from.data += from.row_step)
      vbyte_store_partial(to.data, vbyte_load_partial(from.data, bytes), bytes);
    return;
  }
#endif
  /* Spelled out: GCC may turn a memcpy whose size it learns late into a slow string instruction. */
  if (bytes >= VECTOR_BYTES)
    copy_rows_by(to, from, rows, bytes, VECTOR_BYTES);
  else if (bytes >= 32)
    copy_rows_by(to, from, rows, bytes, 32);
  else if (bytes >= 16)
    copy_rows_by(to, from, rows, bytes, 16);
  else if (bytes >= 8)
    copy_rows_by(to, from, rows, bytes, 8);
  else if (bytes >= 4)
    copy_rows_by(to, from, rows, bytes, 4);
  else if (bytes >= 2)
    copy_rows_by(to, from, rows, bytes, 2);
  else if (bytes == 1)
    copy_rows_by(to, from, rows, bytes, 1);
}

SIMD_INLINE void fill_rows(plane to, plane from, size_t rows, size_t columns, size_t size) {
  size_t bytes = columns * size;
  for (size_t row = 0; row < rows; row++) {
    vbyte filling = vbyte_repeat(plane_at(from, row, 0), size);
    char *target = plane_at(to, row, 0);
    size_t done = 0;
    for (; done + VECTOR_BYTES <= bytes; done += VECTOR_BYTES)
      vbyte_store(target + done, filling);
    if (done < bytes)
      vbyte_store_partial(target + done, filling, bytes - done);
  }
}

SIMD_INLINE void copy_singly(plane to, plane from, size_t rows, size_t columns, size_t size) {
  for (size_t row = 0; row < rows; row++) {
    char *target = plane_at(to, row, 0), *source = plane_at(from, row, 0);
    for (size_t left = columns; left > 0; left--) {
      memcpy(target, source, size);
      target += to.column_step;
      source += from.column_step;
    }
  }
}

/* Where the vector that covers `index` starts: the last one of a run overlaps the one before. */
SIMD_INLINE size_t vector_start(size_t index, size_t count) {
  return index + LANES <= count ? index : count - LANES;
}

/* Lane `lane` of the k-th vector of a0 b0 c0 a1 b1 c1 ...: first from a and b, then from c. */
#define WOVEN(lane, k) ((k)*LANES + (lane))
#define WEAVE_TWO(lane, k) (WOVEN(lane, k) / 3 + (WOVEN(lane, k) % 3 == 1) * LANES)
#define WEAVE_THIRD(lane, k) (WOVEN(lane, k) % 3 == 2 ? LANES + WOVEN(lane, k) / 3 : (lane))
/* The reverse: every third lane from the k-th on. */
#define UNWEAVE_TWO(lane, k) ((3 * (lane) + (k)) % (2 * LANES))
#define UNWEAVE_THIRD(lane, k) (3 * (lane) + (k) < 2 * LANES ? (lane) : 3 * (lane) + (k)-LANES)
#define SHUFFLE_THREE(v, two, third, k)                                                            \
  __builtin_shufflevector(__builtin_shufflevector((v)[0], (v)[1], FOR_LANES(two, k)), (v)[2],      \
                          FOR_LANES(third, k))

/* Interleaves the lanes of 3 vectors or of a power of two of them, or does the reverse. */
SIMD_INLINE void weave(vfloat *v, int count, bool reverse) {
  vfloat next[LANES];
  int rounds = count == 3 ? 1 : __builtin_ctz((unsigned)count);
  UNROLL
  for (int round = 0; round < rounds; round++) {
    if (count == 3 && reverse) {
      next[0] = SHUFFLE_THREE(v, UNWEAVE_TWO, UNWEAVE_THIRD, 0);
      next[1] = SHUFFLE_THREE(v, UNWEAVE_TWO, UNWEAVE_THIRD, 1);
      next[2] = SHUFFLE_THREE(v, UNWEAVE_TWO, UNWEAVE_THIRD, 2);
    } else if (count == 3) {
      next[0] = SHUFFLE_THREE(v, WEAVE_TWO, WEAVE_THIRD, 0);
      next[1] = SHUFFLE_THREE(v, WEAVE_TWO, WEAVE_THIRD, 1);
      next[2] = SHUFFLE_THREE(v, WEAVE_TWO, WEAVE_THIRD, 2);
    } else {
      UNROLL
      for (int i = 0; i < count / 2; i++) {
        if (reverse) {
          next[i] = vfloat_even(v[2 * i], v[2 * i + 1]);
          next[i + count / 2] = vfloat_odd(v[2 * i], v[2 * i + 1]);
        } else {
          next[2 * i] = vfloat_zip_low(v[i], v[i + count / 2]);
          next[2 * i + 1] = vfloat_zip_high(v[i], v[i + count / 2]);
        }
      }
    }
    UNROLL
    for (int i = 0; i < count; i++)
      v[i] = next[i];
  }
}

/* Loads `count` vectors, weaves them and stores them, with these bytes from each to the next. */
SIMD_INLINE void move_woven(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                            int count, bool reverse, size_t size) {
  vfloat v[LANES];
  UNROLL
  for (int i = 0; i < count; i++)
    v[i] = lanes_load(from + i * from_step, size);
  weave(v, count, reverse);
  UNROLL
  for (int i = 0; i < count; i++)
    lanes_store(to + i * to_step, v[i], size);
}

/* In all of the transposes, `to` has adjacent columns and `from` has adjacent rows. */

/* Between a few long lines and their interleaved form, if there are `count` lines. */
SIMD_INLINE bool transpose_narrow(plane to, plane from, size_t rows, size_t columns, int count,
                                  size_t size) {
  ptrdiff_t pixel = count * (ptrdiff_t)size, vector = LANES * (ptrdiff_t)size;
  if (columns == (size_t)count && rows >= LANES && to.row_step == pixel) {
    for (size_t row = 0; row < rows; row += LANES) {
      size_t start = vector_start(row, rows);
      move_woven(plane_at(to, start, 0), vector, plane_at(from, start, 0), from.column_step, count,
                 false, size);
    }
    return true;
  }
  if (rows == (size_t)count && columns >= LANES && from.column_step == pixel) {
    for (size_t column = 0; column < columns; column += LANES) {
      size_t start = vector_start(column, columns);
      move_woven(plane_at(to, 0, start), to.row_step, plane_at(from, 0, start), vector, count, true,
                 size);
    }
    return true;
  }
  return false;
}

/* Bands of columns keep the lines being read in the cache until their other rows are used. */
SIMD_INLINE void transpose_squares(plane to, plane from, size_t rows, size_t columns, size_t size) {
  enum { BAND = 128 };
  for (size_t band = 0; band < columns; band += BAND) {
    for (size_t row = 0; row < rows; row += LANES) {
      for (size_t column = band; column < columns && column < band + BAND; column += LANES) {
        size_t top = vector_start(row, rows), left = vector_start(column, columns);
        move_woven(plane_at(to, top, left), to.row_step, plane_at(from, top, left),
                   from.column_step, LANES, false, size);
      }
    }
  }
}

/* For 32-bit elements with fewer than LANES rows or columns. */
static void transpose_partly(plane to, plane from, size_t rows, size_t columns) {
  for (size_t row = 0; row < rows; row += LANES) {
    for (size_t column = 0; column < columns; column += LANES) {
      size_t height = rows - row < LANES ? rows - row : LANES;
      size_t width = columns - column < LANES ? columns - column : LANES;
      vfloat v[LANES];
      UNROLL
      for (size_t i = 0; i < LANES; i++)
        v[i] = i < width ? lanes_load_partial(plane_at(from, row, column + i), 4, height)
                         : (vfloat){0};
      vfloat_transpose(v);
      UNROLL
      for (size_t i = 0; i < LANES; i++)
        if (i < height)
          lanes_store_partial(plane_at(to, row + i, column), v[i], 4, width);
    }
  }
}

SIMD_INLINE bool transpose(plane to, plane from, size_t rows, size_t columns, size_t size) {
  if (rows >= LANES && columns >= LANES) {
    transpose_squares(to, from, rows, columns, size);
    return true;
  }
  if (transpose_narrow(to, from, rows, columns, 2, size) ||
      transpose_narrow(to, from, rows, columns, 3, size) ||
      (LANES > 4 && transpose_narrow(to, from, rows, columns, 4, size)) ||
      (LANES > 8 && transpose_narrow(to, from, rows, columns, 8, size)))
    return true;
  /* Without masked stores, or with few lanes in use, single elements are quicker. */
  if (size != 4 || LANES < 16 || rows < 5 || columns < 5)
    return false;
  transpose_partly(to, from, rows, columns);
  return true;
}

/* Every other element. The last vector is left to single copies, as it would read past the end. */
SIMD_INLINE void copy_alternate(plane to, plane from, size_t rows, size_t columns, size_t size) {
  size_t whole = (columns - 1) / LANES * LANES;
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < whole; column += LANES) {
      const char *source = plane_at(from, row, column);
      vfloat even = vfloat_even(lanes_load(source, size), lanes_load(source + LANES * size, size));
      lanes_store(plane_at(to, row, column), even, size);
    }
  }
  to.data = plane_at(to, 0, whole);
  from.data = plane_at(from, 0, whole);
  copy_singly(to, from, rows, columns - whole, size);
}

SIMD_INLINE void copy_reversed(plane to, plane from, size_t rows, size_t columns, size_t size) {
  for (size_t row = 0; row < rows; row++) {
    for (size_t column = 0; column < columns; column += LANES) {
      size_t start = vector_start(column, columns);
      vfloat backwards = lanes_load(plane_at(from, row, start + LANES - 1), size);
      lanes_store(plane_at(to, row, start), SWAP_LANES(backwards, LANES - 1), size);
    }
  }
}

SIMD_INLINE void copy_scattered(plane to, plane from, size_t rows, size_t columns, size_t size) {
  ptrdiff_t unit = (ptrdiff_t)size;
  bool in_lanes = size <= 4 && to.column_step == unit;
  bool fills = to.column_step == unit && from.column_step == 0;
  /* To fill short rows is to transpose copies of one line. */
  if (in_lanes && from.row_step == unit && (!fills || columns < LANES / 2) &&
      transpose(to, from, rows, columns, size))
    return;
  if (fills)
    fill_rows(to, from, rows, columns, size);
  else if (in_lanes && from.column_step == 2 * unit && columns > LANES)
    copy_alternate(to, from, rows, columns, size);
  else if (in_lanes && size == 4 && from.column_step == -unit && columns >= LANES)
    copy_reversed(to, from, rows, columns, size);
  else if (columns < 8 && rows > columns)
    copy_singly(plane_flipped(to), plane_flipped(from), columns, rows, size);
  else
    copy_singly(to, from, rows, columns, size);
}

static __attribute__((noinline)) void copy_by_size(plane to, plane from, size_t rows,
                                                   size_t columns, size_t size) {
  switch (size) {
  case 1: copy_scattered(to, from, rows, columns, 1); break;
  case 2: copy_scattered(to, from, rows, columns, 2); break;
  case 4: copy_scattered(to, from, rows, columns, 4); break;
  default: copy_scattered(to, from, rows, columns, 8); break;
  }
}

static void copy(const plane *to, const plane *from, size_t rows, size_t columns, size_t size) {
  if (to->column_step == (ptrdiff_t)size && from->column_step == (ptrdiff_t)size)
    copy_rows(*to, *from, rows, columns * size);
  else
    copy_by_size(*to, *from, rows, columns, size);
}

const move_kernels KERNELS(move) = {.copy = copy};
