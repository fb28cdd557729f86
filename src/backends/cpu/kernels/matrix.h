/* Float matrix tiles, and the packing of their weights. Steps use them through product.h. */
#ifndef LINNET_KERNELS_MATRIX_H
#define LINNET_KERNELS_MATRIX_H

#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/rows.h"

/* Any number of rows times one panel. */
typedef struct {
  matrix_rows rows;
  const float *panel;
  size_t columns; /* more than fit a tile that is one vector narrower */
  matrix_prefetch prefetch;
  float_finish finish;
} matrix_job;

typedef void matrix_function(const matrix_job *job);

enum { MATRIX_HEIGHTS = 4 };

/* A panel holds, for each tap and each step of `fold` along its depth, `columns` groups of `fold`
 * weights. Every height gives the same bits. */
typedef struct {
  size_t columns, fold;
  struct {
    size_t rows;
    matrix_function *multiply;
  } heights[MATRIX_HEIGHTS]; /* the tallest first; unused ones have no rows */
} matrix_tile;

/* Several products of one shape. The steps are in floats. */
typedef struct {
  size_t count;
  ptrdiff_t input_step, output_step, panel_step;
} matrix_series;

/* A tile that is faster on the small panels of a matrix_tile, and gives the same bits. It needs
 * this depth in each tap. */
enum { PIPELINED_DEPTH = 8 };

typedef struct {
  size_t columns, fold, rows;
  void (*multiply)(const matrix_job *first, const matrix_series *series);
} pipelined_tile;

/* The weight of column c at depth d of tap t is at c * column_step + (t * depth + d) *
   depth_step. */
typedef struct {
  const float *first;
  ptrdiff_t column_step, depth_step;
} matrix_weights;

typedef struct matrix_kernels {
  size_t lanes;
  const matrix_tile *tiles;
  size_t tile_count;
  /* Fills a panel of the tile from the first `columns` columns, and zeros. */
  void (*pack)(float *panel, const matrix_tile *tile, matrix_weights weights, size_t columns,
               size_t taps, size_t depth);
  const pipelined_tile *pipelined; /* up to one without rows; may be NULL */
} matrix_kernels;

/* The number of floats in a panel. */
static inline size_t matrix_panel_size(const matrix_tile *kind, size_t taps, size_t depth) {
  return taps * ((depth + kind->fold - 1) / kind->fold * kind->fold) * kind->columns;
}

/* Where a weight lies within one tap of a panel. The last step covers the last `fold` depths. */
static inline size_t matrix_weight_index(const matrix_tile *kind, size_t depth, size_t column,
                                         size_t d) {
  size_t done = d & ~(kind->fold - 1);
  size_t start = done + kind->fold <= depth ? done : depth - kind->fold;
  return done * kind->columns + column * kind->fold + d - start;
}

#endif
