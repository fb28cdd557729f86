/* Winograd's transforms, derived at compile time from their interpolation points.
 *
 * The points are 0, pairs +p and -p, and infinity, in that order. The two of a pair share their
 * even and odd terms, so each transform is written in terms of the squares of p. */
#include "backends/cpu/kernels/winograd.h"

#include <math.h>

#include "backends/cpu/simd/simd.h"

enum { MAX_PAIRS = 3, MAX_POINTS = 2 * MAX_PAIRS + 2, NO_PAIR = -1 };

typedef struct {
  winograd_axis vertical, horizontal;
} winograd_shape;

typedef vfloat tile_grid[MAX_POINTS][MAX_POINTS];

SIMD_INLINE int pair_count(winograd_axis axis) { return (winograd_points(axis) - 1) / 2; }

/* With two pairs, these have half the rounding error of the usual 1 and 2. */
SIMD_INLINE double square_of_pair(winograd_axis axis, int pair) {
  static const double squares[MAX_PAIRS][MAX_PAIRS] = {{1}, {0.5, 2}, {1, 0.25, 4}};
  return squares[pair_count(axis) - 1][pair];
}

SIMD_INLINE double power_of_pair(winograd_axis axis, int pair, int exponent) {
  return pow(square_of_pair(axis, pair), exponent / 2.0);
}

/* The product of (y - p^2) over all pairs but one: its coefficients, and its value at a y. */
typedef struct {
  double coefficients[MAX_PAIRS + 1];
  int degree;
} polynomial;

SIMD_INLINE polynomial product_without(winograd_axis axis, int left_out) {
  polynomial product = {.coefficients = {1}, .degree = pair_count(axis) - (left_out != NO_PAIR)};
  UNROLL
  for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair == left_out || pair >= pair_count(axis))
      continue;
    UNROLL
    for (int i = MAX_PAIRS; i >= 0; i--)
      product.coefficients[i] = (i ? product.coefficients[i - 1] : 0) -
                                square_of_pair(axis, pair) * product.coefficients[i];
  }
  return product;
}

SIMD_INLINE double value_at(polynomial p, double y) {
  return p.coefficients[0] +
         y * (p.coefficients[1] + y * (p.coefficients[2] + y * p.coefficients[3]));
}

SIMD_INLINE vfloat add_scaled(vfloat sum, vfloat v, double scale) {
  return scale == 1    ? sum + v
         : scale == -1 ? sum - v
                       : vfloat_fma(v, vfloat_splat((float)scale), sum);
}

/* The sum of coefficient i times line[2 * i]; the last coefficient is 1. */
SIMD_INLINE vfloat weigh_alternate(polynomial p, const vfloat line[]) {
  vfloat sum = line[2 * p.degree];
  UNROLL
  for (int i = 0; i < MAX_PAIRS; i++)
    if (i < p.degree)
      sum = add_scaled(sum, line[2 * i], p.coefficients[i]);
  return sum;
}

SIMD_INLINE void transform_input_line(winograd_axis axis, vfloat to[], const vfloat from[]) {
  const int pairs = pair_count(axis);
  to[0] = weigh_alternate(product_without(axis, NO_PAIR), from);
  to[2 * pairs + 1] = weigh_alternate(product_without(axis, NO_PAIR), from + 1);
  UNROLL
  for (int pair = 0; pair < pairs; pair++) {
    vfloat odd = weigh_alternate(product_without(axis, pair), from + 1);
    vfloat even = weigh_alternate(product_without(axis, pair), from + 2);
    to[2 * pair + 1] = add_scaled(even, odd, power_of_pair(axis, pair, 1));
    to[2 * pair + 2] = add_scaled(even, odd, -power_of_pair(axis, pair, 1));
  }
}

SIMD_INLINE void transform_weight_line(winograd_axis axis, vfloat to[], const vfloat from[]) {
  const int pairs = pair_count(axis);
  to[0] = from[0] * (float)(1 / value_at(product_without(axis, NO_PAIR), 0));
  to[2 * pairs + 1] = from[axis.taps - 1];
  UNROLL
  for (int pair = 0; pair < pairs; pair++) {
    double square = square_of_pair(axis, pair);
    double scale = 1 / (2 * square * value_at(product_without(axis, pair), square));
    vfloat parts[2] = {{0}, {0}};
    UNROLL
    for (int tap = 0; tap < axis.taps; tap++)
      parts[tap % 2] =
          add_scaled(parts[tap % 2], from[tap], scale * power_of_pair(axis, pair, tap));
    to[2 * pair + 1] = parts[0] + parts[1];
    to[2 * pair + 2] = parts[0] - parts[1];
  }
}

SIMD_INLINE void transform_output_line(winograd_axis axis, vfloat to[], const vfloat from[]) {
  const int pairs = pair_count(axis);
  UNROLL
  for (int i = 0; i < axis.outputs; i++) {
    /* Adding to -0 changes nothing, so the compiler drops it. */
    to[i] = i == 0 ? from[0] : i == axis.outputs - 1 ? from[2 * pairs + 1] : vfloat_splat(-0.0F);
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
      vfloat plus = from[2 * pair + 1], minus = from[2 * pair + 2];
      to[i] = add_scaled(to[i], i % 2 ? plus - minus : plus + minus, power_of_pair(axis, pair, i));
    }
  }
}

typedef enum { INPUT, WEIGHTS, OUTPUT } transform;

SIMD_INLINE int length_before(transform kind, winograd_axis axis) {
  return kind == WEIGHTS ? axis.taps : winograd_points(axis);
}

SIMD_INLINE int length_after(transform kind, winograd_axis axis) {
  return kind == OUTPUT ? axis.outputs : winograd_points(axis);
}

SIMD_INLINE void transform_unstrided(transform kind, winograd_axis axis, vfloat to[],
                                     const vfloat from[]) {
  if (kind == INPUT)
    transform_input_line(axis, to, from);
  else if (kind == WEIGHTS)
    transform_weight_line(axis, to, from);
  else
    transform_output_line(axis, to, from);
}

/* Three taps at stride 2 are two taps on the even inputs, plus one tap on the odd inputs. That one
 * gains nothing from a transform, and takes a further point for each output. */
SIMD_INLINE void transform_strided(transform kind, winograd_axis axis, vfloat to[],
                                   const vfloat from[]) {
  const winograd_axis even_axis = {axis.outputs, 2, 1};
  const int even_points = winograd_points(even_axis);
  vfloat even[MAX_POINTS];
  UNROLL
  for (int i = 0; i < length_before(kind, even_axis); i++)
    even[i] = from[kind == OUTPUT ? i : 2 * i];
  transform_unstrided(kind, even_axis, to, even);
  UNROLL
  for (int i = 0; i < axis.outputs; i++) {
    if (kind == OUTPUT)
      to[i] += from[even_points + i];
    else
      to[even_points + i] = from[kind == INPUT ? 2 * i + 1 : 1];
  }
}

SIMD_INLINE void transform_line(transform kind, winograd_axis axis, vfloat to[],
                                const vfloat from[]) {
  if (axis.taps == 1)
    to[0] = from[0];
  else if (axis.stride == 1)
    transform_unstrided(kind, axis, to, from);
  else
    transform_strided(kind, axis, to, from);
}

/* The second pass, for one column of a grid whose rows are transformed. */
SIMD_INLINE void transform_column(transform kind, winograd_axis axis, vfloat to[], tile_grid grid,
                                  int x) {
  vfloat column[MAX_POINTS];
  UNROLL
  for (int y = 0; y < length_before(kind, axis); y++)
    column[y] = grid[y][x];
  transform_line(kind, axis, to, column);
}

/* The first pass, from vectors that are `step` floats apart. */
SIMD_INLINE void load_grid(transform kind, winograd_shape shape, tile_grid grid, const float *from,
                           ptrdiff_t step) {
  UNROLL
  for (int y = 0; y < length_before(kind, shape.vertical); y++) {
    vfloat row[MAX_POINTS];
    UNROLL
    for (int x = 0; x < length_before(kind, shape.horizontal); x++) {
      row[x] = vfloat_load(from);
      from = next_pointer(from, step);
    }
    transform_line(kind, shape.horizontal, grid[y], row);
  }
}

/* The second pass, to vectors that are `step` floats apart. Points are ordered column by column
 * here and row by row in load_grid, so the output transform sees its tile transposed. */
SIMD_INLINE void store_grid(transform kind, winograd_shape shape, float *to, ptrdiff_t step,
                            tile_grid grid) {
  UNROLL
  for (int x = 0; x < length_after(kind, shape.horizontal); x++) {
    vfloat column[MAX_POINTS];
    transform_column(kind, shape.vertical, column, grid, x);
    UNROLL
    for (int y = 0; y < length_after(kind, shape.vertical); y++) {
      vfloat_store(to, column[y]);
      to = next_pointer(to, step);
    }
  }
}

SIMD_INLINE void transform_weights(winograd_shape shape, float *points, ptrdiff_t point_step,
                                   const float *taps, size_t count) {
  for (size_t i = 0; i < count; i += LANES) {
    tile_grid grid;
    load_grid(WEIGHTS, shape, grid, taps + i, (ptrdiff_t)count);
    store_grid(WEIGHTS, shape, points + i, point_step, grid);
  }
}

/* Bit i tells whether first + i lies in [0, size). */
SIMD_INLINE unsigned inside_mask(ptrdiff_t first, int count, ptrdiff_t size) {
  unsigned mask = 0;
  for (int i = 0; i < count; i++)
    mask |= (unsigned)(first + i >= 0 && first + i < size) << i;
  return mask;
}

SIMD_INLINE void transform_input_vector(winograd_shape shape, const winograd_input_job *job,
                                        const float *corner, float *values, unsigned rows,
                                        unsigned columns, size_t lanes) {
  tile_grid grid;
  UNROLL
  for (int y = 0; y < winograd_points(shape.vertical); y++) {
    const float *pixel = corner;
    unsigned present = rows >> y & 1 ? columns : 0;
    vfloat row[MAX_POINTS];
    UNROLL
    for (int x = 0; x < winograd_points(shape.horizontal); x++) {
      row[x] = present >> x & 1 ? vfloat_load_upto(pixel, lanes) : vfloat_splat(0);
      pixel = next_pointer(pixel, job->pixel_step);
    }
    transform_line(INPUT, shape.horizontal, grid[y], row);
    corner = next_pointer(corner, job->row_step);
  }
  store_grid(INPUT, shape, values, job->values.point_step, grid);
}

SIMD_INLINE void transform_input(winograd_shape shape, const winograd_input_job *job) {
  const int height = winograd_points(shape.vertical), width = winograd_points(shape.horizontal);
  const unsigned rows = inside_mask(job->top, height, job->height);
  for (ptrdiff_t tile = 0; tile < (ptrdiff_t)job->tiles; tile++) {
    ptrdiff_t left = job->left + tile * job->advance;
    const float *corner = job->image + job->top * job->row_step + left * job->pixel_step;
    float *values = job->values.first + tile * job->tile_step;
    size_t c = 0;
    if (rows == (1U << height) - 1 && left >= 0 && left + width <= job->width)
      for (; c + LANES <= job->channels; c += LANES)
        transform_input_vector(shape, job, corner + c, values + c, ~0U, ~0U, LANES);
    for (; c < job->channels; c += LANES)
      transform_input_vector(shape, job, corner + c, values + c, rows,
                             inside_mask(left, width, job->width), job->channels - c);
  }
}

SIMD_INLINE void transform_output_vector(winograd_shape shape, const winograd_output_job *job,
                                         const float *values, float_finish finish, unsigned rows,
                                         ptrdiff_t width, size_t lanes) {
  tile_grid grid;
  load_grid(OUTPUT, (winograd_shape){shape.horizontal, shape.vertical}, grid, values,
            job->values.point_step);
  const vfloat bias = finish.bias ? vfloat_load_upto(finish.bias, lanes) : vfloat_splat(0);
  const vfloat low = vfloat_splat(finish.low), high = vfloat_splat(finish.high);
  UNROLL
  for (int y = 0; y < shape.vertical.outputs; y++) {
    vfloat row[MAX_POINTS];
    transform_column(OUTPUT, shape.horizontal, row, grid, y);
    float *output = finish.output + y * job->output_row_step;
    UNROLL
    for (int x = 0; x < shape.horizontal.outputs; x++) {
      if (!(rows >> y & 1) || x >= width)
        continue;
      vfloat sum = row[x] + bias;
      if (finish.residual)
        sum += vfloat_load_upto(
            finish.residual + y * job->residual_row_step + x * finish.residual_step, lanes);
      vfloat_store_upto(output, vfloat_clamp(sum, low, high), lanes);
      output = next_pointer(output, finish.output_step);
    }
  }
}

SIMD_INLINE void transform_output(winograd_shape shape, const winograd_output_job *job) {
  const int height = shape.vertical.outputs, width = shape.horizontal.outputs;
  const unsigned rows = inside_mask(-job->top, height, job->height - job->top);
  const float *values = job->values.first;
  for (ptrdiff_t left = 0; left < job->width; left += width, values += job->tile_step) {
    size_t c = 0;
    if (rows == (1U << height) - 1 && left + width <= job->width)
      for (; c + LANES <= job->channels; c += LANES)
        transform_output_vector(shape, job, values + c, finish_at(job->finish, left, (ptrdiff_t)c),
                                ~0U, width, LANES);
    for (; c < job->channels; c += LANES)
      transform_output_vector(shape, job, values + c, finish_at(job->finish, left, (ptrdiff_t)c),
                              rows, job->width - left, job->channels - c);
  }
}

/* The fused product keeps 24 sums in registers, and loads a broadcast with every multiply. */
#if LANES == 16
enum { FUSED_TAPS = 3, FUSED_POINTS = 6 };

/* transform_weight_line for the points of F(4, 3), less a factor. It takes only one constant, and
 * leaves most of the work to the adders. */
SIMD_INLINE vfloat unscaled_weight(int point, const vfloat taps[], vfloat root_two) {
  if (point == 0 || point == FUSED_POINTS - 1)
    return taps[point == 0 ? 0 : 2];
  vfloat even = taps[0] + taps[2] + taps[point < 3 ? 0 : 2], odd = root_two * taps[1];
  return point % 2 ? even + odd : even - odd;
}

/* Adds one slice to the six points in column x of the tiles, and fetches a part of a later
   slice. */
SIMD_INLINE void multiply_column(const winograd_fused_job *job, size_t slice, int x) {
  enum { TAP_STEP = WINOGRAD_SLICE * LANES, SLICE_STEP = FUSED_TAPS * FUSED_TAPS * TAP_STEP };
  static const float scales[FUSED_POINTS] = {1, -1.0F / 3, -1.0F / 3, 1.0F / 6, 1.0F / 6, 1};
  const vfloat root_two = in_register(vfloat_splat(sqrtf(2)));
  const float *taps = job->taps + slice * SLICE_STEP;
  const float *wanted = taps + 2 * SLICE_STEP + x * SLICE_STEP / FUSED_POINTS;
  const float *inputs =
      job->inputs.first + x * FUSED_POINTS * job->inputs.point_step + slice * WINOGRAD_SLICE;
  vfloat sums[FUSED_POINTS][WINOGRAD_FUSED_TILES] = {0};
  for (int d = 0; d < WINOGRAD_SLICE; d++, taps += LANES) {
    __builtin_prefetch(wanted, 0, 2);
    __builtin_prefetch(wanted + LANES, 0, 2);
    wanted += SLICE_STEP / FUSED_POINTS / WINOGRAD_SLICE;
    vfloat column[FUSED_TAPS];
    UNROLL
    for (int y = 0; y < FUSED_TAPS; y++) {
      const float *first = taps + y * FUSED_TAPS * TAP_STEP;
      vfloat row[] = {vfloat_load(first), vfloat_load(first + TAP_STEP),
                      vfloat_load(first + 2 * TAP_STEP)};
      column[y] = in_register(unscaled_weight(x, row, root_two));
    }
    const float *input = inputs + d;
    UNROLL
    for (int y = 0; y < FUSED_POINTS; y++, input = next_pointer(input, job->inputs.point_step)) {
      vfloat weight = unscaled_weight(y, column, root_two);
      UNROLL
      for (int t = 0; t < WINOGRAD_FUSED_TILES; t++)
        sums[y][t] = vfloat_fma(vfloat_splat(input[t * job->input_tile_step]), weight, sums[y][t]);
    }
  }
  COMPILER_BARRIER();
  float *to = job->sums.first + x * FUSED_POINTS * job->sums.point_step;
  UNROLL
  for (int y = 0; y < FUSED_POINTS; y++, to = next_pointer(to, job->sums.point_step)) {
    UNROLL
    for (int t = 0; t < WINOGRAD_FUSED_TILES; t++)
      vfloat_store(to + t * LANES, vfloat_fma(sums[y][t], vfloat_splat(scales[x] * scales[y]),
                                              vfloat_load(to + t * LANES)));
  }
}

static void multiply_fused(const winograd_fused_job *job) {
  for (int point = 0; point < FUSED_POINTS * FUSED_POINTS; point++)
    memset(job->sums.first + point * job->sums.point_step, 0, WINOGRAD_FUSED_TILES * VECTOR_BYTES);
  for (size_t slice = 0; slice < job->slices; slice++) {
    UNROLL
    for (int x = 0; x < FUSED_POINTS; x++)
      multiply_column(job, slice, x);
  }
}
#else
#define multiply_fused NULL
#endif

/* Each axis is (outputs, taps, stride). The last column names the variant whose input transform
 * serves, since that depends only on the points. The portable set has too few registers for large
 * tiles. */
#if VECTOR_BYTES * VECTOR_REGISTERS > 256
#define VARIANTS(X)                                                                                \
  X(4x4, (4, 3, 1), (4, 3, 1), 4x4)                                                                \
  X(2x2, (2, 3, 1), (2, 3, 1), 2x2)                                                                \
  X(3x3_strided, (3, 3, 2), (3, 3, 2), 3x3_strided)                                                \
  X(2x2_of_5, (2, 5, 1), (2, 5, 1), 4x4)                                                           \
  X(4x1, (4, 3, 1), (1, 1, 1), 4x1)                                                                \
  X(2x1_of_7, (2, 7, 1), (1, 1, 1), 2x1_of_7)                                                      \
  X(4x1_of_5, (4, 5, 1), (1, 1, 1), 2x1_of_7)                                                      \
  X(5x1_of_4, (5, 4, 1), (1, 1, 1), 2x1_of_7)                                                      \
  X(1x2_of_7, (1, 1, 1), (2, 7, 1), 1x2_of_7)                                                      \
  X(1x4_of_5, (1, 1, 1), (4, 5, 1), 1x2_of_7)                                                      \
  X(1x3_strided, (1, 1, 1), (3, 3, 2), 1x3_strided)                                                \
  X(1x4, (1, 1, 1), (4, 3, 1), 1x4)
#else
#define VARIANTS(X) X(2x2, (2, 3, 1), (2, 3, 1), 2x2)
#endif

#define AXIS(...)                                                                                  \
  { __VA_ARGS__ }
#define SHAPE(vertical, horizontal) ((winograd_shape){AXIS vertical, AXIS horizontal})
#define DEFINE_VARIANT(name, vertical, horizontal, input)                                          \
  static void weights_##name(float *points, ptrdiff_t step, const float *taps, size_t count) {     \
    transform_weights(SHAPE(vertical, horizontal), points, step, taps, count);                     \
  }                                                                                                \
  __attribute__((unused)) static void input_##name(const winograd_input_job *job) {                \
    transform_input(SHAPE(vertical, horizontal), job);                                             \
  }                                                                                                \
  static void output_##name(const winograd_output_job *job) {                                      \
    transform_output(SHAPE(vertical, horizontal), job);                                            \
  }
VARIANTS(DEFINE_VARIANT)

#define VARIANT_ROW(name, vertical, horizontal, input)                                             \
  {"winograd " #name, AXIS vertical, AXIS horizontal, weights_##name, input_##input, output_##name},
static const winograd_variant variants[] = {VARIANTS(VARIANT_ROW)};

const winograd_kernels KERNELS(winograd) = {variants, sizeof variants / sizeof *variants,
                                            multiply_fused};
