#include "backends/cpu/kernels/paired.h"

#include "backends/cpu/kernels/float_tile.h"

#if LANES == 16

enum { WIDTH = PAIRED_PANEL_COLUMNS / LANES, PAIRED_WIDTH = PAIRED_COLUMNS / LANES };

/* Values are scaled to about 2^SIZE_EXPONENT. That is large so that weights are only ever scaled
 * up, which an integer addition can do on any pipe. It turns a zero into 2^(scaling - 127), far
 * below the rounding of the others as long as the scaling is at most MOST_SCALING. */
enum { SIZE_EXPONENT = 24, MOST_SCALING = 120, FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
enum { NEGLIGIBLE_EXPONENT = SIZE_EXPONENT - 11 };

/* The power of two that brings each size nearest to 2^SIZE_EXPONENT, as its exponent. */
SIMD_INLINE vint scaling_for(vfloat sizes) {
  return SIZE_EXPONENT + EXPONENT_BIAS - ((vint)(sizes * (float)M_SQRT2) >> FRACTION_BITS);
}

SIMD_INLINE vfloat power_of_two(vint exponents) {
  return (vfloat)((vuint)(exponents + EXPONENT_BIAS) << FRACTION_BITS);
}

SIMD_INLINE vfloat scaled_weights(const float *weights, const int32_t *scaling) {
  return (vfloat)((vuint)in_register(vfloat_load(weights)) + (vuint)vint_load(scaling));
}

/* Multiplying */

/* The tile takes every register, so the compiler must neither move a sum nor load anything early.
 */
SIMD_INLINE void accumulate(vfloat *sum, vfloat a, vfloat b) {
#ifdef LINNET_SIMDE
  *sum = vfloat_fma(a, b, *sum);
#else
  vfloat result = *sum;
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(result) : "v"(a), "v"(b) : "memory");
  *sum = result;
#endif
}

SIMD_INLINE void pair_step(tile_sums sums, int height, const char *const starts[], ptrdiff_t offset,
                           const float *panel, const paired_panel *balance, bool is_negated) {
  vfloat b[2][WIDTH];
  UNROLL
  for (int i = 0; i < 2 * WIDTH; i++) {
    int v = i % WIDTH;
    b[i / WIDTH][v] = in_register(
        v < PAIRED_WIDTH ? scaled_weights(panel + i * LANES, balance->scaling + v * LANES)
                         : vfloat_load(panel + i * LANES));
  }
  UNROLL
  for (int r = 0; r < height; r++) {
    vfloat a0 = vfloat_repeat(starts[r] + offset, 1);
    vfloat a1 = vfloat_repeat(starts[r] + offset + WORD_BYTES, 1);
    UNROLL
    for (int v = 0; v < PAIRED_WIDTH; v++) {
      int plain = PAIRED_WIDTH + v;
      accumulate(&sums[r][plain], a0, b[0][plain]);
      if (is_negated)
        accumulate(&sums[r][v], b[1][v] - a0, a1 - b[0][v]);
      else
        accumulate(&sums[r][v], a0 + b[1][v], a1 + b[0][v]);
      accumulate(&sums[r][plain], a1, b[1][plain]);
    }
  }
}

SIMD_INLINE const paired_row *row_facts(const char *start, const matrix_job *job) {
  return (const paired_row *)(start + job->rows.depth);
}

SIMD_INLINE void unscale_row(vfloat sums[], const paired_row *row, const paired_job *job) {
  const float *bias = job->matrix.finish.bias;
  UNROLL
  for (int v = 0; v < WIDTH; v++) {
    if (v < PAIRED_WIDTH)
      sums[v] = (sums[v] + row->correction) * vfloat_load(job->panel->unscaling + v * LANES);
    sums[v] = vfloat_fma(sums[v], vfloat_splat(row->unscaling),
                         bias ? vfloat_load(bias + v * LANES) : vfloat_splat(0));
  }
}

SIMD_INLINE void multiply(const matrix_job *job, tile_shape shape) {
  const paired_job *paired = (const paired_job *)job;
  const paired_panel *balance = paired->panel;
  matrix_prefetch prefetch = {job->prefetch.next, 2 * job->prefetch.step}; /* for each pair */
  for (tile_cursor cursor = tile_first_row(&job->rows); cursor.remaining > 0;) {
    size_t first_row = job->rows.count - cursor.remaining;
    const char *starts[TILE_MAX_HEIGHT];
    size_t row_count = tile_take_rows(starts, shape.height, &cursor, &job->rows);
    tile_sums sums;
    UNROLL
    for (int r = 0; r < shape.height; r++) {
      UNROLL
      for (int v = 0; v < WIDTH; v++)
        sums[r][v] =
            v < PAIRED_WIDTH ? vfloat_load(balance->corrections + v * LANES) : vfloat_splat(0);
    }
    const float *panel = job->panel;
    for (ptrdiff_t offset = 0, end = (ptrdiff_t)job->rows.depth; offset != end;) {
      const ptrdiff_t bytes = 2 * WORD_BYTES, floats = 2 * PAIRED_PANEL_COLUMNS;
      pair_step(sums, shape.height, starts, offset, panel, balance, false);
      tile_prefetch(&prefetch, WIDTH);
      pair_step(sums, shape.height, starts, offset + bytes, panel + floats, balance, true);
      tile_prefetch(&prefetch, WIDTH);
      offset += 2 * bytes;
      panel += 2 * floats;
    }
    UNROLL
    for (int r = 0; r < shape.height; r++)
      unscale_row(sums[r], row_facts(starts[r], job), paired);
    finish_tile(sums, shape, job, first_row, row_count);
  }
}

#define TILES SHORT(4, 5, 4)
#include "backends/cpu/kernels/tile_table.h"

/* Balancing the weights */

SIMD_INLINE vfloat mean_size(const float *columns, size_t depth) {
  vfloat sum = vfloat_splat(0);
  for (size_t d = 0; d < depth; d++)
    sum += vfloat_abs(vfloat_load(columns + d * PAIRED_PANEL_COLUMNS));
  return sum / (float)depth;
}

/* A column in which many weights are far smaller than the rest, as in a bank of filters, could have
 * a result that is far smaller than the rounding of the others' products. */
SIMD_INLINE bool balance_columns(paired_panel *balance, int first, const float *panel,
                                 size_t depth) {
  vfloat sizes = mean_size(panel + first, depth), faint = sizes / 16, correction = vfloat_splat(0);
  vint is_empty = sizes == 0, scaling = scaling_for(sizes) & ~is_empty, faint_count = {0};
  vint_store(balance->scaling + first, (vint)((vuint)scaling << FRACTION_BITS));
  vfloat_store(balance->unscaling + first, (vfloat)((vint)power_of_two(-scaling) & ~is_empty));
  for (size_t d = 0; d < depth; d += 2) {
    const float *b0 = panel + d * PAIRED_PANEL_COLUMNS + first, *b1 = b0 + PAIRED_PANEL_COLUMNS;
    faint_count -= (vfloat_abs(vfloat_load(b0)) < faint) + (vfloat_abs(vfloat_load(b1)) < faint);
    vfloat product =
        scaled_weights(b0, balance->scaling + first) * scaled_weights(b1, balance->scaling + first);
    correction += d % 4 ? product : -product;
  }
  vfloat_store(balance->corrections + first, correction);
  return !vmask_any((scaling < 0) | (scaling > MOST_SCALING) | (faint_count > (int32_t)depth / 3));
}

/* Of one step of the depth. A weight that is next to nothing cancels the others: however large the
 * row's value is there, it adds nothing to that column's result, but as much to its error. */
SIMD_INLINE float strength_of(const paired_panel *balance, const float *weights) {
  vfloat total = vfloat_splat(0);
  vint is_negligible = {0};
  for (int first = 0; first < PAIRED_COLUMNS; first += LANES) {
    vfloat sizes = vfloat_abs(scaled_weights(weights + first, balance->scaling + first));
    total += sizes;
    is_negligible |= (sizes < (float)(1 << NEGLIGIBLE_EXPONENT)) &
                     (vfloat_load(balance->unscaling + first) != 0);
  }
  return vmask_any(is_negligible) ? 0 : vfloat_sum(total) / (PAIRED_COLUMNS << SIZE_EXPONENT);
}

static void balance_panel(paired_panel *balance, float *strengths, const float *panel,
                          size_t depth) {
  *balance = (paired_panel){0};
  for (int first = 0; first < PAIRED_COLUMNS; first += LANES) {
    /* The plain columns must not overflow with scaled rows. */
    if (!balance_columns(balance, first, panel, depth) ||
        vmask_any(scaling_for(mean_size(panel + PAIRED_COLUMNS + first, depth)) < 0))
      return;
  }
  balance->is_balanced = true;
  for (size_t d = 0; d < depth; d++, panel += PAIRED_PANEL_COLUMNS) {
    float strength = strength_of(balance, panel);
    if (strength < strengths[d])
      strengths[d] = strength + 0x1p-10F; /* so that only a row of zeros weighs nothing */
  }
}

/* Scaling the rows, LANES at a time */

/* Vectors whose lanes add up to sums over a row. */
typedef struct {
  vfloat squares, weighted_sizes, pairs;
} row_sums;

SIMD_INLINE void add_values(row_sums *sums, const float *values, const float *strengths,
                            size_t count) {
  vfloat a = in_register(vfloat_load_upto(values, count));
  sums->squares = vfloat_fma(a, a, sums->squares);
  sums->weighted_sizes =
      vfloat_fma(vfloat_abs(a), vfloat_load_upto(strengths, count), sums->weighted_sizes);
  sums->pairs = vfloat_fma(a, SWAP_LANES(a, 1), sums->pairs);
}

SIMD_INLINE row_sums sum_row(const char *row, const matrix_rows *rows, const float *strengths) {
  size_t depth = rows->depth / sizeof(float), whole = depth / LANES * LANES;
  row_sums sums = {0};
  for (size_t tap = 0; tap < rows->tap_count; tap++, strengths += depth) {
    const float *values = (const float *)(row + rows->taps[tap]);
    for (size_t d = 0; d < whole; d += LANES)
      add_values(&sums, values + d, strengths + d, LANES);
    if (whole < depth)
      add_values(&sums, values + whole, strengths + whole, depth - whole);
  }
  /* Each pair is in two lanes, and every second is negated. */
  sums.pairs *= vint_to_float((vint_lane_indices() & 2) - 1) / 2;
  return sums;
}

/* Lane i of the result is the sum of the lanes of vector i. */
static vfloat sum_each(vfloat vectors[LANES]) {
  for (int count = LANES; count > 1; count /= 2)
    for (int i = 0; i < count; i += 2)
      vectors[i / 2] =
          vfloat_even(vectors[i], vectors[i + 1]) + vfloat_odd(vectors[i], vectors[i + 1]);
  return vectors[0];
}

/* The tile's rounding errors grow with the length of a row, and the plain tile's with the weighted
 * sum of its sizes. The first is not far smaller if a few values, or values with faint weights,
 * dwarf the rest. */
SIMD_INLINE vint are_balanced(vfloat lengths, vfloat weighted_sizes) {
  return (lengths > 0x1p-40F) & (lengths < 0x1p40F) & (2 * lengths < weighted_sizes);
}

SIMD_INLINE float *scale_row(float *to, const char *row, const matrix_rows *rows, float scale) {
  size_t depth = rows->depth / sizeof(float), whole = depth / LANES * LANES;
  for (size_t tap = 0; tap < rows->tap_count; tap++, to += depth) {
    const float *values = (const float *)(row + rows->taps[tap]);
    for (size_t d = 0; d < whole; d += LANES)
      vfloat_store(to + d, vfloat_load(values + d) * scale);
    if (whole < depth)
      vfloat_store_partial(to + whole, vfloat_load_partial(values + whole, depth - whole) * scale,
                           depth - whole);
  }
  return to;
}

static void scale_rows(float *scaled, size_t step, const matrix_rows *rows,
                       const float *strengths) {
  const float depth = (float)(rows->tap_count * rows->depth) / sizeof(float);
  vfloat squares[LANES] = {0}, weighted_sizes[LANES] = {0}, pairs[LANES] = {0};
  for (tile_cursor cursor = tile_first_row(rows); cursor.remaining > 0;) {
    const char *starts[LANES];
    size_t count = 0;
    for (; count < LANES && cursor.remaining > 0; count++) {
      tile_take_rows(starts + count, 1, &cursor, rows);
      row_sums sums = sum_row(starts[count], rows, strengths);
      squares[count] = sums.squares;
      weighted_sizes[count] = sums.weighted_sizes;
      pairs[count] = sums.pairs;
    }
    vfloat lengths = vfloat_sqrt(sum_each(squares)), weighted = sum_each(weighted_sizes);
    vint balanced = are_balanced(lengths, weighted), is_zero = weighted == 0;
    vint scaling = scaling_for(lengths / sqrtf(depth)) & balanced;
    vfloat scales = power_of_two(scaling),
           unscaling = (vfloat)((vint)power_of_two(-scaling) & ~is_zero);
    vfloat corrections = sum_each(pairs) * scales * scales;
    for (size_t i = 0; i < count; i++, scaled += step)
      *(paired_row *)scale_row(scaled, starts[i], rows, scales[i]) =
          (paired_row){corrections[i], unscaling[i], balanced[i] || is_zero[i]};
  }
}

const paired_kernels KERNELS(paired) = {tiles, balance_panel, scale_rows};

#else

const paired_kernels KERNELS(paired) = {0};

#endif
