/* A float matrix product against packed weights: the choice of tiles, packing and cache blocking.
 * Convolution, Winograd, matrix product, attention and recurrent cells all multiply through
 * this. */
#ifndef LINNET_CPU_PRODUCT_H
#define LINNET_CPU_PRODUCT_H

#include "backends/cpu/isa.h"
#include "backends/cpu/kernels/matrix.h"
#include "base/checked.h"

enum { LINE_FLOATS = CACHE_LINE / sizeof(float) };

/* At least that many floats. Rows that lie so far apart do not compete for one set of the cache. */
static inline int64_t odd_cache_lines(int64_t floats) {
  return (ceil_div(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

/* How weights are cut into panels. It depends on their shape alone, never on the number of rows,
 * so neither packed weights nor results change with that. */
typedef struct {
  const matrix_kernels *kernels;
  size_t taps, depth, columns; /* the depth is in floats per tap */
  const matrix_tile *tile;     /* of each panel but the last */
  const matrix_tile *last_tile;
  size_t last_column; /* at which the last panel starts */
} product;

product product_choose(const cpu_isa *isa, size_t taps, size_t depth, size_t columns);
product product_choose_from(const matrix_kernels *kernels, size_t taps, size_t depth,
                            size_t columns);

/* With one tap, for weights that are packed anew for that many rows. */
product product_choose_for_one_use(const cpu_isa *isa, size_t rows, size_t depth, size_t columns);

/* With one tap, in panels that are one vector wide. */
product product_by_vectors(const cpu_isa *isa, size_t depth, size_t columns);

static inline size_t product_whole_depth(const product *p) { return p->taps * p->depth; }

/* The number of floats in the packed weights, a multiple of the vector length. */
size_t product_packed_size(const product *p);
void product_pack(const product *p, float *packed, matrix_weights weights);

/* Packs one tap, from weights that hold only that. */
void product_pack_tap(const product *p, float *packed, matrix_weights weights, size_t tap);

/* Panels start at each multiple of p->tile->columns. Their offset and size are in floats. */
typedef struct {
  const matrix_tile *tile;
  size_t columns, offset, size;
} product_panel;

product_panel product_panel_at(const product *p, size_t column);

/* The time for that many rows, in multiplies of one vector. */
double product_cost(const product *p, size_t rows);

/* The rows that its fastest tile takes at once. */
size_t product_tile_rows(const product *p);

/* How many rows to multiply at once, so that they stay in the cache from one panel to the next. */
size_t product_block_rows(const product *p);

/* The rows of a plain matrix, `step` floats apart, for a product with one tap. */
matrix_rows product_rows(const product *p, const float *first, size_t count, ptrdiff_t step);

/* The `count` rows that follow the first `skipped`. */
matrix_rows rows_slice(matrix_rows rows, size_t skipped, size_t count);

/* The kernel of the height that suits so few rows. */
matrix_function *product_kernel(const matrix_tile *kind, size_t rows);

/* No bias, residual or clamp. */
float_finish finish_plainly(float *output, ptrdiff_t output_step);

/* The rows that one height of a tile computes. */
typedef struct {
  matrix_function *multiply;
  size_t first_row, rows;
  matrix_prefetch prefetch;
} product_share;

/* Shares rows between the tallest height and a shorter one. Either share may be empty. */
void product_share_rows(const product *p, const matrix_tile *kind, const float *panel, size_t rows,
                        product_share shares[2]);

/* Several products of one shape, whose panels follow each other. The steps are in floats. */
typedef struct {
  size_t count;
  ptrdiff_t input_step, output_step;
} product_series;

/* Computes one panel of each product, with the heights of the tile that suit the number of rows. */
void product_run_series(const product *p, const matrix_tile *kind, const matrix_job *first,
                        product_series series);

static inline void product_run_panel(const product *p, const matrix_tile *kind,
                                     const matrix_job *job) {
  product_run_series(p, kind, job, (product_series){.count = 1});
}

/* For the panel that starts at `column`. `finish` is that of column 0. */
matrix_job product_job(const product *p, const float *packed, const matrix_rows *rows,
                       const float_finish *finish, size_t column);

/* Computes the whole panels that make up columns [begin, end). */
void product_run_columns(const product *p, const float *packed, const matrix_rows *rows,
                         const float_finish *finish, size_t begin, size_t end);

/* Computes some of several products whose inputs, packed weights and outputs lie side by side. */
void product_run_groups(const product *p, const float *packed, matrix_rows rows,
                        float_finish finish, range groups);

#endif
