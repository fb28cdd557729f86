/* The matrix tile on floats, and the way of its sums into memory. */
#ifndef LINNET_KERNELS_FLOAT_TILE_H
#define LINNET_KERNELS_FLOAT_TILE_H

#include "backends/cpu/kernels/matrix.h"
#include "backends/cpu/simd/simd.h"

typedef vfloat tile_vector;

SIMD_INLINE vfloat tile_multiply(vfloat sum, vfloat row, vfloat weights) {
  return vfloat_fma(row, weights, sum);
}

#ifdef LINNET_SIMD_NEON_H
#define TILE_BY_LANE "fmla %0.4s, %1.4s, %2.s"
#elif LANES == 16 && !defined(__clang__) /* which would leave a branch between the two */
#define TILE_STEPS_IN_PAIRS
#endif

#include "backends/cpu/kernels/tile.h"

SIMD_INLINE size_t remaining_after(size_t count, size_t done) {
  return count > done ? count - done : 0;
}

/* These loops have a fixed count because Clang 14 unrolls those that run once too late, and then
 * leaves the sums in memory. */
SIMD_INLINE void add_row(vfloat sums[], const float *row, int width, size_t columns) {
  UNROLL
  for (int v = 0; v < TILE_MAX_WIDTH; v++)
    if (v < width)
      sums[v] += vfloat_load_upto(row + v * LANES, remaining_after(columns, (size_t)v * LANES));
}

/* Only the last vector of a row can be partial. */
SIMD_INLINE void store_row(float *row, const vfloat sums[], int width, size_t columns, vfloat low,
                           vfloat high) {
  const int last = width - 1;
  UNROLL
  for (int v = 0; v < TILE_MAX_WIDTH; v++)
    if (v < last)
      vfloat_store(row + v * LANES, vfloat_clamp(sums[v], low, high));
  vfloat_store_upto(row + last * LANES, vfloat_clamp(sums[last], low, high),
                    columns - (size_t)last * LANES);
}

/* Adds all but the bias of a tile that is not folded, which its sums already hold. */
SIMD_INLINE void finish_tile(tile_sums sums, tile_shape shape, const matrix_job *job,
                             size_t first_row, size_t row_count) {
  float_finish finish = finish_at(job->finish, (ptrdiff_t)first_row, 0);
  const vfloat low = vfloat_splat(finish.low), high = vfloat_splat(finish.high);
  const int width = tile_unfolded_width(shape);
  const size_t columns = job->columns;
  UNROLL
  for (int r = 0; r < shape.height; r++) {
    tile_unfold(sums[r], shape);
    if (shape.fold > 1 && finish.bias)
      add_row(sums[r], finish.bias, width, columns);
  }
  if (finish.residual) {
    UNROLL
    for (int r = 0; r < shape.height;
         r++, finish.residual = next_pointer(finish.residual, finish.residual_step))
      if ((size_t)r < row_count)
        add_row(sums[r], finish.residual, width, columns - finish.residual_shortfall);
  }
  UNROLL
  for (int r = 0; r < shape.height;
       r++, finish.output = next_pointer(finish.output, finish.output_step))
    if (__builtin_expect((size_t)r < row_count, true))
      store_row(finish.output, sums[r], width, columns, low, high);
}

#endif
