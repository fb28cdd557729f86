/* A float matrix tile for short depths, where storing the results takes a good part of the time.
 *
 * A burst of stores holds up the multiplies that follow it. So this tile is half the usual size,
 * and the other half of the registers keeps its results, which it stores one by one during the
 * first steps of the next rows. It reads the usual panels and gives the usual bits. */
#ifndef LINNET_KERNELS_PIPELINED_TILE_H
#define LINNET_KERNELS_PIPELINED_TILE_H

#include "backends/cpu/kernels/float_tile.h"

#if LANES == 16

enum { MOST_WAITING = 12 }; /* vectors */

/* Sums that are complete, and where they go. */
typedef struct {
  tile_sums sums;
  size_t rows;
  float_finish finish;
  lane_mask last_lanes, residual_lanes[TILE_MAX_WIDTH];
} waiting_rows;

/* Finishes the `part`th of so many equal parts, and moves the finish on past them. */
SIMD_INLINE void store_waiting(waiting_rows *w, tile_shape shape, int part, int parts) {
  const int width = tile_unfolded_width(shape), count = shape.height * width;
  float_finish *finish = &w->finish;
  UNROLL
  for (int i = 0; i < MOST_WAITING; i++) {
    const int r = i / width, v = i % width;
    if (i * parts / count != part || __builtin_expect((size_t)r >= w->rows, false))
      continue;
    vfloat sum = w->sums[r][v];
    if (finish->residual) {
      sum += vfloat_load_masked(finish->residual + v * LANES, w->residual_lanes[v]);
      if (v == width - 1)
        finish->residual = next_pointer(finish->residual, finish->residual_step);
    }
    sum = vfloat_clamp(sum, vfloat_splat(finish->low), vfloat_splat(finish->high));
    if (v < width - 1) {
      vfloat_store(finish->output + v * LANES, sum);
    } else {
      vfloat_store_masked(finish->output + v * LANES, sum, w->last_lanes);
      finish->output = next_pointer(finish->output, finish->output_step);
    }
  }
}

/* As tile_accumulate, with the stores among the first steps. */
SIMD_INLINE void accumulate_and_store(tile_sums sums, tile_shape shape, const char *const starts[],
                                      const matrix_rows *rows, const char *panel,
                                      waiting_rows *waiting) {
  const ptrdiff_t stride = shape.fold * WORD_BYTES, panel_stride = shape.width * VECTOR_BYTES;
  const ptrdiff_t rest = shape.fold > 1 ? (ptrdiff_t)(rows->depth % (size_t)stride) : 0;
  const int first_steps = PIPELINED_DEPTH / shape.fold;
  ptrdiff_t offset = rows->taps[0], end = offset + (ptrdiff_t)rows->depth - rest;
  UNROLL
  for (int i = 0; i < first_steps; i++, offset += stride, panel += panel_stride) {
    tile_step(sums, shape, starts, offset, vint_splat(-1), panel);
    UNROLL
    for (int s = 0; s < shape.height * shape.width; s++)
      sums[s / shape.width][s % shape.width] =
          computed_by_now(sums[s / shape.width][s % shape.width]);
    store_waiting(waiting, shape, i, first_steps);
  }
  for (size_t next_tap = 1;; next_tap++) {
    for (; offset != end; offset += stride, panel += panel_stride)
      tile_step(sums, shape, starts, offset, vint_splat(-1), panel);
    if (rest) {
      tile_last_step(sums, shape, starts, end, rest, panel);
      panel += panel_stride;
    }
    if (next_tap == rows->tap_count)
      return;
    offset = rows->taps[next_tap];
    end = offset + (ptrdiff_t)rows->depth - rest;
  }
}

SIMD_INLINE void put_aside(waiting_rows *w, tile_sums sums, tile_shape shape, const vfloat bias[]) {
  UNROLL
  for (int r = 0; r < shape.height; r++) {
    tile_unfold(sums[r], shape);
    UNROLL
    for (int v = 0; v < TILE_MAX_WIDTH; v++)
      if (v < tile_unfolded_width(shape))
        w->sums[r][v] = shape.fold > 1 ? sums[r][v] + bias[v] : sums[r][v];
  }
}

SIMD_INLINE lane_mask lanes_of_vector(size_t columns, int v) {
  return first_lanes(remaining_after(columns, (size_t)v * LANES));
}

/* The results of one product of the series wait for the first rows of the next. */
SIMD_INLINE void multiply_pipelined(const matrix_job *job, const matrix_series *series,
                                    tile_shape shape) {
  /* Adding -0 changes nothing. */
  const vfloat none = vfloat_splat(shape.fold > 1 ? -0.0F : 0.0F);
  vfloat bias[TILE_MAX_WIDTH] = {none, none, none, none};
  if (job->finish.bias)
    add_row(bias, job->finish.bias, tile_unfolded_width(shape), job->columns);
  waiting_rows waiting = {.finish = job->finish,
                          .last_lanes =
                              lanes_of_vector(job->columns, tile_unfolded_width(shape) - 1)};
  UNROLL
  for (int v = 0; v < TILE_MAX_WIDTH; v++)
    waiting.residual_lanes[v] = lanes_of_vector(job->columns - job->finish.residual_shortfall, v);
  const char *panel = (const char *)job->panel;
  for (ptrdiff_t i = 0; i < (ptrdiff_t)series->count; i++) {
    tile_cursor cursor = tile_first_row(&job->rows);
    cursor.row += i * series->input_step * WORD_BYTES;
    for (bool is_first = true; cursor.remaining > 0; is_first = false) {
      const char *starts[TILE_MAX_HEIGHT];
      size_t row_count = tile_take_rows(starts, shape.height, &cursor, &job->rows);
      tile_sums sums;
      UNROLL
      for (int s = 0; s < shape.height * shape.width; s++)
        sums[s / shape.width][s % shape.width] =
            shape.fold > 1 ? vfloat_splat(0) : bias[s % shape.width];
      accumulate_and_store(sums, shape, starts, &job->rows, panel, &waiting);
      put_aside(&waiting, sums, shape, bias);
      waiting.rows = row_count;
      if (is_first)
        waiting.finish.output = job->finish.output + i * series->output_step;
    }
    panel += series->panel_step * WORD_BYTES;
  }
  store_waiting(&waiting, shape, 0, 1);
}

/* The height, the width and the fold. */
#define PIPELINED_TILES(X)                                                                         \
  X(3, 4, 1) X(4, 3, 1) X(6, 2, 1) X(4, 3, 2) X(6, 2, 2) X(8, 1, 2) X(4, 3, 4)

#define DEFINE_PIPELINED(height, width, fold)                                                      \
  static void pipelined_##height##x##width##_fold##fold(const matrix_job *job,                     \
                                                        const matrix_series *series) {             \
    multiply_pipelined(job, series, (tile_shape){height, width, fold});                            \
  }
PIPELINED_TILES(DEFINE_PIPELINED)

#define PIPELINED_ROW(height, width, fold)                                                         \
  {(width)*LANES / (fold), fold, height, pipelined_##height##x##width##_fold##fold},
static const pipelined_tile pipelined_tiles[] = {PIPELINED_TILES(PIPELINED_ROW){0}};
#else
static const pipelined_tile pipelined_tiles[1];
#endif

#endif
