/* The float instances of the matrix tile, and the packing of their panels. */
#include "backends/cpu/kernels/float_tile.h"

/* The bias; but a folded tile adds that once it is unfolded. */
SIMD_INLINE void find_initial_sums(vfloat initial[], tile_shape shape, const matrix_job *job) {
  UNROLL
  for (int v = 0; v < shape.width; v++)
    initial[v] = vfloat_splat(0);
  if (job->finish.bias && shape.fold == 1)
    add_row(initial, job->finish.bias, shape.width, job->columns);
}

SIMD_INLINE void multiply(const matrix_job *job, tile_shape shape) {
  matrix_prefetch prefetch = job->prefetch;
  for (tile_cursor cursor = tile_first_row(&job->rows); cursor.remaining > 0;) {
    size_t first_row = job->rows.count - cursor.remaining;
    const char *starts[TILE_MAX_HEIGHT];
    size_t row_count = tile_take_rows(starts, shape.height, &cursor, &job->rows);
    tile_sums sums;
    vfloat initial[TILE_MAX_WIDTH];
    find_initial_sums(initial, shape, job);
    UNROLL
    for (int r = 0; r < shape.height; r++) {
      UNROLL
      for (int v = 0; v < shape.width; v++)
        sums[r][v] = initial[v];
    }
    tile_accumulate(sums, shape, starts, &job->rows, (const char *)job->panel, &prefetch);
    /* Keeps the compiler from loading the finish early, into registers that the loop needs. */
    COMPILER_BARRIER();
    finish_tile(sums, shape, job, first_row, row_count);
  }
}

// clang-format off
#if LANES == 16
#define TILES                                                                                      \
  PLAIN(4, 6, 4, 2, 1) PLAIN(3, 8, 6, 4, 1) PLAIN(2, 10, 8, 4, 1) PLAIN(1, 10, 8, 4, 1)            \
  FOLDED(3, 2, 8, 2) FOLDED(2, 2, 10, 8)  FOLDED(1, 2, 10, 4) FOLDED(3, 4, 8, 2) FOLDED(1, 4, 10, 4)                    \
  FOLDED(2, 16, 8, 1) FOLDED(1, 16, 8, 1)
#elif LANES == 8
#define TILES                                                                                      \
  PLAIN(2, 6, 4, 2, 1) PLAIN(3, 4, 3, 2, 1) PLAIN(1, 10, 8, 4, 1)                                  \
  FOLDED(1, 2, 10, 4) FOLDED(2, 8, 4, 1) FOLDED(1, 8, 8, 1)
#elif VECTOR_REGISTERS == 32
#define TILES                                                                                      \
  PLAIN(4, 5, 4, 2, 1) PLAIN(3, 6, 4, 2, 1) PLAIN(2, 8, 6, 4, 1) PLAIN(1, 8, 6, 4, 1)              \
  FOLDED(1, 4, 4, 1)
#else
#define TILES SHORT(2, 5, 1) SHORT(1, 6, 1)
#endif
// clang-format on

#include "backends/cpu/kernels/pipelined_tile.h"
#include "backends/cpu/kernels/tile_table.h"

/* Packing reads too many short runs at once for the processor to foresee, so it prefetches. */

/* For weights whose columns are neighbours. */
static void pack_by_copying(float *panel, size_t panel_columns, matrix_weights weights,
                            size_t columns, size_t depth) {
  enum { ROWS_AHEAD = 16 };
  for (size_t d = 0; d < depth; d++, weights.first += weights.depth_step) {
    for (size_t c = 0; c < panel_columns; c += LANES, panel += LANES) {
      __builtin_prefetch(weights.first + ROWS_AHEAD * weights.depth_step + c, 0, 2);
      vfloat_store(panel, vfloat_load_upto(weights.first + c, remaining_after(columns, c)));
    }
  }
}

/* LANES weights of each of LANES columns. */
static void pack_square(float *panel, size_t panel_columns, const float *first,
                        ptrdiff_t column_step) {
  vfloat square[LANES];
  UNROLL
  for (size_t i = 0; i < LANES; i++, first = next_pointer(first, column_step)) {
    __builtin_prefetch(first + LANES * column_step, 0, 2);
    square[i] = vfloat_load(first);
  }
  vfloat_transpose(square);
  UNROLL
  for (size_t i = 0; i < LANES; i++, panel = next_pointer(panel, (ptrdiff_t)panel_columns))
    vfloat_store(panel, square[i]);
}

/* The same where there are fewer of either, by way of a square that is filled up with zeros. */
static void pack_corner(float *panel, size_t panel_columns, const float *first,
                        ptrdiff_t column_step, size_t columns, size_t depth) {
  float square[LANES * LANES];
  for (size_t i = 0; i < LANES; i++, first += column_step)
    vfloat_store(square + i * LANES, vfloat_load_upto(first, i < columns ? depth : 0));
  pack_square(square, LANES, square, LANES);
  for (size_t i = 0; i < LANES && i < depth; i++)
    vfloat_store(panel + i * panel_columns, vfloat_load(square + i * LANES));
}

/* For weights that are dense along the depth. */
static void pack_by_transposing(float *panel, size_t panel_columns, matrix_weights weights,
                                size_t columns, size_t depth) {
  for (size_t c = 0; c < panel_columns; c += LANES) {
    for (size_t d = 0; d < depth; d += LANES) {
      const float *first = weights.first + (ptrdiff_t)c * weights.column_step + d;
      float *to = panel + d * panel_columns + c;
      if (c + LANES <= columns && d + LANES <= depth)
        pack_square(to, panel_columns, first, weights.column_step);
      else
        pack_corner(to, panel_columns, first, weights.column_step, remaining_after(columns, c),
                    depth - d);
    }
  }
}

/* One tap of any tile, from weights with any steps. */
static void pack_by_element(float *panel, const matrix_tile *tile, matrix_weights weights,
                            size_t columns, size_t depth) {
  memset(panel, 0, matrix_panel_size(tile, 1, depth) * sizeof(float));
  for (size_t c = 0; c < columns; c++, weights.first += weights.column_step)
    for (size_t d = 0; d < depth; d++)
      panel[matrix_weight_index(tile, depth, c, d)] =
          weights.first[(ptrdiff_t)d * weights.depth_step];
}

static void pack(float *panel, const matrix_tile *tile, matrix_weights weights, size_t columns,
                 size_t taps, size_t depth) {
  if (tile->fold == 1 && weights.column_step == 1) {
    pack_by_copying(panel, tile->columns, weights, columns, taps * depth);
  } else if (tile->fold == 1 && weights.depth_step == 1) {
    pack_by_transposing(panel, tile->columns, weights, columns, taps * depth);
  } else {
    for (size_t tap = 0; tap < taps; tap++) {
      pack_by_element(panel + matrix_panel_size(tile, tap, depth), tile, weights, columns, depth);
      weights.first += (ptrdiff_t)depth * weights.depth_step;
    }
  }
}

const matrix_kernels KERNELS(matrix) = {.lanes = LANES,
                                        .tiles = tiles,
                                        .tile_count = sizeof tiles / sizeof *tiles,
                                        .pack = pack,
                                        .pipelined = pipelined_tiles};
