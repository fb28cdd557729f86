/* The one inner loop of every matrix product and dense convolution, float or integer.
 *
 * A tile keeps `height` rows by `width` vectors of sums in registers. Each step broadcasts 32 bits
 * of each row (one float, two 16-bit or four 8-bit integers) and multiplies them by the next
 * `width` vectors of a panel of packed weights. Before including this, define
 *
 *   typedef ... tile_vector;
 *   tile_vector tile_multiply(tile_vector sum, tile_vector row, tile_vector weights);
 *
 * and on Arm TILE_BY_LANE, the same as an instruction whose last operand awaits a lane index.
 * TILE_STEPS_IN_PAIRS buys a few percent with twice the code.
 *
 * A folded tile serves panels with few columns. It broadcasts `fold` words at once, so that `fold`
 * neighbouring lanes hold parts of one column's sum, which tile_unfold adds at the end. Where the
 * depth is not a multiple of the fold, a tap's last step covers its last `fold` words, and those
 * that were already counted are masked. */
#ifndef LINNET_KERNELS_TILE_H
#define LINNET_KERNELS_TILE_H

#include "backends/cpu/kernels/rows.h"
#include "backends/cpu/simd/simd.h"

enum { TILE_MAX_HEIGHT = 12, TILE_MAX_WIDTH = 4, WORD_BYTES = 4 };

/* Constant in each instance, so that every loop over it unrolls. */
typedef struct {
  int height, width, fold;
} tile_shape;

typedef tile_vector tile_sums[TILE_MAX_HEIGHT][TILE_MAX_WIDTH];

/* The rows that are still to do. */
typedef struct {
  const char *row;
  size_t remaining, left_in_line;
} tile_cursor;

SIMD_INLINE tile_cursor tile_first_row(const matrix_rows *rows) {
  size_t left_in_line = rows->line_length ? rows->line_length - rows->first_place : SIZE_MAX;
  return (tile_cursor){rows->first, rows->count, left_in_line};
}

/* Finds the starts of the next `height` rows, and returns how many exist; the last of those stands
 * in for the missing. */
SIMD_INLINE size_t tile_take_rows(const char *starts[], int height, tile_cursor *cursor,
                                  const matrix_rows *rows) {
  size_t taken = cursor->remaining < (size_t)height ? cursor->remaining : (size_t)height;
  cursor->remaining -= taken;
  if (cursor->remaining > 0 && cursor->left_in_line > (size_t)height) {
    UNROLL
    for (int r = 0; r < height; r++, cursor->row += rows->step)
      starts[r] = cursor->row;
    cursor->left_in_line -= taken;
    return taken;
  }
  ptrdiff_t wrap = rows->line_step - (ptrdiff_t)(rows->line_length - 1) * rows->step;
  UNROLL
  for (int r = 0; r < height; r++) {
    starts[r] = cursor->row;
    if ((size_t)r + 1 < taken + cursor->remaining) {
      bool ends_line = --cursor->left_in_line == 0;
      cursor->row += ends_line ? wrap : rows->step;
      cursor->left_in_line = ends_line ? rows->line_length : cursor->left_in_line;
    }
  }
  return taken;
}

/* One step: the words at `offset` of each row, less the lanes that `mask` clears. */
SIMD_INLINE void tile_step(tile_sums sums, tile_shape shape, const char *const starts[],
                           ptrdiff_t offset, vint mask, const char *panel) {
  tile_vector weights[TILE_MAX_WIDTH];
  UNROLL
  for (int v = 0; v < shape.width; v++)
    weights[v] = (tile_vector)in_register(vfloat_load((const float *)panel + v * LANES));
  UNROLL
  for (int r = 0; r < shape.height; r++) {
    tile_vector row = (tile_vector)((vint)vfloat_repeat(starts[r] + offset, shape.fold) & mask);
    UNROLL
    for (int v = 0; v < shape.width; v++)
      sums[r][v] = tile_multiply(sums[r][v], row, weights[v]);
  }
}

/* The step for the `rest` bytes from `offset` on, which are fewer than a fold. */
SIMD_INLINE void tile_last_step(tile_sums sums, tile_shape shape, const char *const starts[],
                                ptrdiff_t offset, ptrdiff_t rest, const char *panel) {
  const ptrdiff_t counted = shape.fold * WORD_BYTES - rest;
  vint fresh = (vint_lane_indices() & (shape.fold - 1)) * WORD_BYTES >= (int32_t)counted;
  tile_step(sums, shape, starts, offset - counted, fresh, panel);
}

#ifdef TILE_BY_LANE
/* Assembly, since GCC would broadcast explicitly, and both compilers would move the loads. */
SIMD_INLINE tile_vector multiply_by_lane(tile_vector sum, tile_vector weights, tile_vector words,
                                         int lane) {
#define LANE_CASE(index)                                                                           \
  case index:                                                                                      \
    __asm__ volatile(TILE_BY_LANE "[" #index "]"                                                   \
                     : "+w"(sum)                                                                   \
                     : "w"(weights), "w"(words)                                                    \
                     : "memory");                                                                  \
    break
  switch (lane) {
    LANE_CASE(0);
    LANE_CASE(1);
    LANE_CASE(2);
    LANE_CASE(3);
  }
  return sum;
}

/* Each register is loaded again right after its last use, long before its next, as in-order cores
 * need: the weights from `next`, and after the last lane the words from `offset`. */
SIMD_INLINE void lane_step(tile_sums sums, tile_shape shape, int lane, tile_vector words[],
                           tile_vector weights[], const char *next, const char *const starts[],
                           ptrdiff_t offset) {
  UNROLL
  for (int v = 0; v < TILE_MAX_WIDTH; v++) {
    if (v >= shape.width)
      continue;
    UNROLL
    for (int r = 0; r < TILE_MAX_HEIGHT; r++) {
      if (r >= shape.height)
        continue;
      sums[r][v] = multiply_by_lane(sums[r][v], weights[v], words[r], lane);
      if (lane == LANES - 1 && v == shape.width - 1)
        words[r] = (tile_vector)vbyte_load(starts[r] + offset);
    }
    weights[v] = (tile_vector)vbyte_load(next + v * VECTOR_BYTES);
  }
}

/* Where a multiply can name the lane to broadcast, one load per row serves a round of four steps.
 * The last round has nothing left to load, and loads its own operands once more. */
SIMD_INLINE void tile_steps_by_lane(tile_sums sums, tile_shape shape, const char *const starts[],
                                    ptrdiff_t offset, ptrdiff_t rounds, const char *panel) {

  const ptrdiff_t stride = shape.width * VECTOR_BYTES;
  tile_vector words[TILE_MAX_HEIGHT], weights[TILE_MAX_WIDTH];
  UNROLL
  for (int r = 0; r < TILE_MAX_HEIGHT; r++)
    if (r < shape.height)
      words[r] = (tile_vector)vbyte_load(starts[r] + offset);
  UNROLL
  for (int v = 0; v < TILE_MAX_WIDTH; v++)
    if (v < shape.width)
      weights[v] = (tile_vector)vbyte_load(panel + v * VECTOR_BYTES);
  while (rounds-- > 0) {
    ptrdiff_t advance = rounds > 0 ? VECTOR_BYTES : 0;
    __asm__("" : "+r"(advance)); /* a selection, not a branch */
    lane_step(sums, shape, 0, words, weights, panel + stride, starts, offset);
    lane_step(sums, shape, 1, words, weights, panel + 2 * stride, starts, offset);
    lane_step(sums, shape, 2, words, weights, panel + 3 * stride, starts, offset);
    offset += advance;
    panel += advance * LANES * shape.width;
    lane_step(sums, shape, 3, words, weights, panel, starts, offset);
  }
}
#endif

/* What is due with each step along the depth. */
SIMD_INLINE void tile_prefetch(matrix_prefetch *prefetch, int width) {
  __builtin_prefetch(prefetch->next, 0, 2);
  if (width * VECTOR_BYTES > 2 * CACHE_LINE)
    __builtin_prefetch(prefetch->next + CACHE_LINE, 0, 2);
  prefetch->next += prefetch->step;
}

/* Adds the product of the rows at `starts` and the panel to `sums`. The depth is a multiple of
 * WORD_BYTES, and at least `fold` words. */
SIMD_INLINE void tile_accumulate(tile_sums sums, tile_shape shape, const char *const starts[],
                                 const matrix_rows *rows, const char *panel,
                                 matrix_prefetch *prefetch) {
  const ptrdiff_t stride = shape.fold * WORD_BYTES, panel_stride = shape.width * VECTOR_BYTES;
  const ptrdiff_t rest = shape.fold > 1 ? (ptrdiff_t)(rows->depth % (size_t)stride) : 0;
  /* Tall tiles have no register to spare for the address, and their panels are small. */
  const bool prefetches = shape.height <= 8 && shape.width > 1;
  for (size_t tap = 0; tap < rows->tap_count; tap++) {
    ptrdiff_t offset = rows->taps[tap], end = offset + (ptrdiff_t)rows->depth - rest;
#ifdef TILE_BY_LANE
    ptrdiff_t rounds = shape.fold == 1 ? (ptrdiff_t)(rows->depth / VECTOR_BYTES) : 0;
    if (rounds > 0)
      tile_steps_by_lane(sums, shape, starts, offset, rounds, panel);
    offset += rounds * VECTOR_BYTES;
    panel += rounds * LANES * panel_stride;
#endif
#ifdef TILE_STEPS_IN_PAIRS
#pragma GCC unroll 2
#endif
    for (; offset != end; offset += stride, panel += panel_stride) {
      tile_step(sums, shape, starts, offset, vint_splat(-1), panel);
      if (prefetches)
        tile_prefetch(prefetch, shape.width);
    }
    if (rest) {
      tile_last_step(sums, shape, starts, end, rest, panel);
      panel += panel_stride;
    }
  }
}

/* The number of vectors that a row of sums fills once it is unfolded. */
SIMD_INLINE int tile_unfolded_width(tile_shape shape) {
  return (shape.width + shape.fold - 1) / shape.fold;
}

/* Adds the parts of each column of one row, leaving the columns in order from sums[0] on. */
SIMD_INLINE void tile_unfold(tile_vector sums[], tile_shape shape) {
  UNROLL
  for (int round = 0; round < __builtin_ctz((unsigned)shape.fold); round++) {
    int last = (shape.width - 1) >> round;
    UNROLL
    for (int v = 0; v <= last; v += 2) {
      vfloat low = (vfloat)sums[v], high = (vfloat)sums[v < last ? v + 1 : v];
      sums[v / 2] = (tile_vector)vfloat_even(low, high) + (tile_vector)vfloat_odd(low, high);
    }
  }
}

#endif
