/* Depthwise convolution with a square window, along a few output rows at once.
 *
 * A sweep loads each column of their inputs once, and adds it to the sums of all the pixels that
 * see it. One column of those is complete with each step, so the stores are evenly spread among the
 * multiplies, where they cost the least. It pays where a vector is a cache line, and moving one
 * between registers is free. */
#include "backends/cpu/kernels/depthwise_sweep.h"

#include "backends/cpu/kernels/depthwise_operands.h"

#if LANES == 16
enum { MOST_TAPS = 7, MOST_ROWS = 4, HELD_TAPS = 9 };

/* Constant in each instance. */
typedef struct {
  int taps, stride, rows;
} sweep_shape;

typedef struct {
  vfloat sums[MOST_TAPS][MOST_ROWS]; /* the columns under way, the oldest first */
  vfloat held[HELD_TAPS];            /* the weights, if there are registers for them */
  const float *weights;
  unsigned present; /* a bit for each input row that exists */
  size_t lanes;
} sweep;

SIMD_INLINE int input_rows(sweep_shape shape) {
  return (shape.rows - 1) * shape.stride + shape.taps;
}

/* The column lies under tap `oldest_tap` of the oldest sums. */
SIMD_INLINE void add_column(sweep *s, sweep_shape shape, int oldest_tap, const float *input,
                            ptrdiff_t row_step) {
  vfloat values[2 * MOST_ROWS + MOST_TAPS];
  const int ahead = input_rows(shape) - shape.taps;
  UNROLL
  for (int row = 0; row < input_rows(shape); row++, input = next_pointer(input, row_step)) {
    values[row] = __builtin_expect(s->present >> row & 1, true) ? vfloat_load_upto(input, s->lanes)
                                                                : vfloat_splat(0);
    const int y = row - ahead; /* the kernel row whose inputs are now all loaded */
    UNROLL
    for (int age = 0; age < MOST_TAPS; age++) {
      const int x = oldest_tap - age * shape.stride, tap = y * shape.taps + x;
      if (x < 0 || y < 0)
        continue;
      vfloat weight = shape.taps * shape.taps <= HELD_TAPS
                          ? s->held[tap]
                          : in_register(vfloat_load(s->weights + tap * DEPTHWISE_GROUP));
      UNROLL
      for (int r = 0; r < MOST_ROWS; r++)
        if (r < shape.rows)
          s->sums[age][r] =
              computed_by_now(vfloat_fma(values[r * shape.stride + y], weight, s->sums[age][r]));
    }
  }
}

/* Fetches what the next rows will add to this column. Processors do not foresee a sweep's loads. */
SIMD_INLINE void prefetch_below(sweep_shape shape, const float *input, ptrdiff_t row_step) {
  for (int row = 0; row < shape.rows * shape.stride; row++)
    __builtin_prefetch(input + (input_rows(shape) + row) * row_step, 0, 2);
}

SIMD_INLINE void add_residual(sweep *s, sweep_shape shape, const float *residual, ptrdiff_t step) {
  UNROLL
  for (int r = 0; r < MOST_ROWS; r++, residual += step)
    if (r < shape.rows)
      s->sums[0][r] += vfloat_load_upto(residual, s->lanes);
}

SIMD_INLINE void store_oldest(const sweep *s, sweep_shape shape, float *output, ptrdiff_t step,
                              vfloat low, vfloat high) {
  UNROLL
  for (int r = 0; r < MOST_ROWS; r++) {
    if (r >= shape.rows)
      continue;
    vfloat_store_upto(output, vfloat_clamp(s->sums[0][r], low, high), s->lanes);
    output = next_pointer(output, step);
  }
}

/* Drops the oldest column. All but the first `kept` start anew. */
SIMD_INLINE void shift_sums(sweep *s, int kept, vfloat bias) {
  UNROLL
  for (int age = 0; age < MOST_TAPS; age++) {
    UNROLL
    for (int r = 0; r < MOST_ROWS; r++)
      s->sums[age][r] = age < kept ? s->sums[age + 1][r] : bias;
  }
}

SIMD_INLINE void sweep_vector(sweep *s, sweep_shape shape, const depthwise_job *job, ptrdiff_t y,
                              size_t channel) {
  const int pending = (shape.taps - 1) / shape.stride;
  const vfloat bias = channel_bias(job, channel, s->lanes);
  const vfloat low = vfloat_splat(job->finish.low), high = vfloat_splat(job->finish.high);
  const depthwise_axis along = job->x, across = job->y;
  const ptrdiff_t output_step = job->finish.output_step, output_row_step = job->output_row_step;
  const bool prefetches = job->prefetches;
  s->weights = channel_weights(job, channel, shape.taps * shape.taps);
  UNROLL
  for (int tap = 0; tap < HELD_TAPS; tap++)
    s->held[tap] = vfloat_load(s->weights + tap * DEPTHWISE_GROUP);
  shift_sums(s, 0, bias);

  /* The first steps only fill the window. Columns count from the first that is to be read. */
  const ptrdiff_t begin = along.first > 0 ? along.first : 0;
  const ptrdiff_t columns = along.size > begin ? along.size - begin : 0;
  ptrdiff_t column = along.first + shape.taps - (pending + 1) * shape.stride - begin;
  const float *input = job->input + (across.first + y * shape.stride) * across.step +
                       (begin + column) * along.step + channel;
  float *output = job->finish.output + y * output_row_step + channel;
  for (ptrdiff_t x = -pending; x < along.outputs; x++) {
    UNROLL
    for (int i = 0; i < 2; i++) {
      if (i >= shape.stride)
        continue;
      if (__builtin_expect(is_within(column++, columns), true))
        add_column(s, shape, shape.taps - shape.stride + i, input, across.step);
      if (__builtin_expect(prefetches, false))
        prefetch_below(shape, input, across.step);
      input += along.step;
    }
    if (__builtin_expect(x >= 0, true)) {
      if (__builtin_expect(job->finish.residual != NULL, false))
        add_residual(s, shape,
                     finish_at(job->finish, x, (ptrdiff_t)channel).residual +
                         y * job->residual_row_step,
                     job->residual_row_step);
      store_oldest(s, shape, output, output_row_step, low, high);
      output += output_step;
    }
    shift_sums(s, pending, bias);
  }
}

SIMD_INLINE void sweep_rows(sweep_shape shape, const depthwise_job *job, ptrdiff_t y) {
  sweep s;
  s.present = 0;
  for (int row = 0; row < input_rows(shape); row++)
    s.present |= (unsigned)is_within(job->y.first + y * shape.stride + row, job->y.size) << row;
  for (size_t channel = 0; channel < job->channels; channel += LANES) {
    s.lanes = job->channels - channel;
    sweep_vector(&s, shape, job, y, channel);
  }
}

typedef void rows_function(const depthwise_job *job, ptrdiff_t y);

/* The instances are those of 1 to `tallest` rows. No row is left on its own, which is slow. */
static void sweep_all(const depthwise_job *job, rows_function *const instances[], int tallest) {
  for (ptrdiff_t y = 0, rows; y < job->y.outputs; y += rows) {
    rows = job->y.outputs - y;
    if (rows > tallest)
      rows = rows == tallest + 1 && tallest > 2 ? tallest - 1 : tallest;
    instances[rows - 1](job, y);
  }
}

/* The taps, the stride, and the most rows that are worth their registers. */
#define SWEEPS(X) X(3, 1, 4) X(3, 2, 2) X(5, 1, 4) X(5, 2, 3) X(7, 1, 3)

#define ROWS_2(X, taps, stride) X(taps, stride, 1) X(taps, stride, 2)
#define ROWS_3(X, taps, stride) ROWS_2(X, taps, stride) X(taps, stride, 3)
#define ROWS_4(X, taps, stride) ROWS_3(X, taps, stride) X(taps, stride, 4)

#define DEFINE_INSTANCE(taps, stride, rows)                                                        \
  static void sweep_##taps##_by_##stride##_rows_##rows(const depthwise_job *job, ptrdiff_t y) {    \
    sweep_rows((sweep_shape){taps, stride, rows}, job, y);                                         \
  }
#define DEFINE_INSTANCES(taps, stride, tallest) ROWS_##tallest(DEFINE_INSTANCE, taps, stride)
SWEEPS(DEFINE_INSTANCES)

#define NAME_INSTANCE(taps, stride, rows) sweep_##taps##_by_##stride##_rows_##rows,
#define DEFINE_SWEEP(taps, stride, tallest)                                                        \
  static void sweep_##taps##_by_##stride(const depthwise_job *job) {                               \
    sweep_all(job, (rows_function *[]){ROWS_##tallest(NAME_INSTANCE, taps, stride)}, tallest);     \
  }
SWEEPS(DEFINE_SWEEP)

static depthwise_function *choose(ptrdiff_t taps, ptrdiff_t stride) {
#define SWEEP_ROW(taps, stride, tallest) {{taps, stride}, sweep_##taps##_by_##stride},
  static const struct {
    sweep_shape shape;
    depthwise_function *function;
  } sweeps[] = {SWEEPS(SWEEP_ROW)};
  for (size_t i = 0; i < sizeof sweeps / sizeof *sweeps; i++)
    if (sweeps[i].shape.taps == taps && sweeps[i].shape.stride == stride)
      return sweeps[i].function;
  return NULL;
}

const depthwise_sweep_kernels KERNELS(depthwise_sweep) = {choose};
#else
const depthwise_sweep_kernels KERNELS(depthwise_sweep) = {NULL};
#endif
