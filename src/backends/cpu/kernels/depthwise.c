/* Depthwise convolution: a block of neighbouring pixels by one vector of channels at a time. */
#include "backends/cpu/kernels/depthwise.h"

#include "backends/cpu/kernels/depthwise_operands.h"

/* Where masks are dear, the fast paths take only whole vectors. */
#ifdef HAS_FREE_MASKS
enum { FAST_GRAIN = 1 };
#else
enum { FAST_GRAIN = LANES };
#endif

SIMD_INLINE size_t fast_lanes(size_t remaining) { return FAST_GRAIN == 1 ? remaining : LANES; }

enum { BLOCK = DEPTHWISE_PIXELS, MOST_TAPS = 7 };

/* Constant in each instance. With a width, each input is loaded once and slides past that many
 * weights in registers; without, each tap loads its own inputs, at any stride and dilation. */
typedef struct {
  int width, stride;
} block_shape;

/* Columns are counted from the block's first tap, and those in [begin, end) may be read. */
typedef struct {
  ptrdiff_t y, x, pixels;
  ptrdiff_t first, begin, end;
} pixel_block;

/* What varies between the copies of the inner loop. */
typedef struct {
  bool at_edge;
  size_t lanes;
} variant;

SIMD_INLINE bool has_column(pixel_block block, variant kind, ptrdiff_t column) {
  return !kind.at_edge || is_within(column - block.begin, block.end - block.begin);
}

SIMD_INLINE void add_sliding_row(vfloat sums[BLOCK], block_shape shape, variant kind,
                                 const depthwise_axis *x, pixel_block block, const float *input,
                                 const float *weights) {
  vfloat taps[MOST_TAPS];
  UNROLL
  for (int tap = 0; tap < shape.width; tap++)
    taps[tap] = vfloat_load(weights + tap * DEPTHWISE_GROUP);
  UNROLL
  for (int column = 0; column < (BLOCK - 1) * shape.stride + shape.width; column++) {
    if (__builtin_expect(has_column(block, kind, column), true)) {
      vfloat values = in_register(vfloat_load_upto(input, kind.lanes));
      UNROLL
      for (int pixel = 0; pixel < BLOCK; pixel++) {
        int tap = column - pixel * shape.stride;
        if (tap >= 0 && tap < shape.width)
          sums[pixel] = vfloat_fma(values, taps[tap], sums[pixel]);
      }
    }
    input = next_pointer(input, x->step);
  }
}

SIMD_INLINE void add_any_row(vfloat sums[BLOCK], variant kind, depthwise_axis x, pixel_block block,
                             const float *row, const float *weights) {
  for (ptrdiff_t tap = 0; tap < x.taps; tap++) {
    vfloat weight = vfloat_load(weights + tap * DEPTHWISE_GROUP);
    ptrdiff_t column = tap * x.dilation;
    const float *input = row + column * x.step;
    UNROLL
    for (int pixel = 0; pixel < BLOCK; pixel++, column += x.stride) {
      if (__builtin_expect(has_column(block, kind, column), true))
        sums[pixel] = vfloat_fma(vfloat_load_upto(input, kind.lanes), weight, sums[pixel]);
      input = next_pointer(input, x.stride * x.step);
    }
  }
}

SIMD_INLINE void convolve_block(block_shape shape, variant kind, const depthwise_job *job,
                                pixel_block block, size_t channel) {
  const vfloat bias = channel_bias(job, channel, kind.lanes);
  vfloat sums[BLOCK];
  UNROLL
  for (int pixel = 0; pixel < BLOCK; pixel++)
    sums[pixel] = bias;

  const ptrdiff_t width = shape.width ? shape.width : job->x.taps;
  const float *weights = channel_weights(job, channel, job->y.taps * width);
  const float *input = job->input + block.first * job->x.step + channel;
  ptrdiff_t row = job->y.first + block.y * job->y.stride;
  for (ptrdiff_t tap = 0; tap < job->y.taps; tap++, row += job->y.dilation) {
    if (is_within(row, job->y.size) && shape.width)
      add_sliding_row(sums, shape, kind, &job->x, block, input + row * job->y.step, weights);
    else if (is_within(row, job->y.size))
      add_any_row(sums, kind, job->x, block, input + row * job->y.step, weights);
    weights += width * DEPTHWISE_GROUP;
  }

  COMPILER_BARRIER();
  const float_finish finish = finish_at(job->finish, block.x, (ptrdiff_t)channel);
  const vfloat low = vfloat_splat(finish.low), high = vfloat_splat(finish.high);
  float *output = finish.output + block.y * job->output_row_step;
  UNROLL
  for (int pixel = 0; pixel < BLOCK; pixel++) {
    if (kind.at_edge && pixel >= block.pixels)
      continue;
    if (__builtin_expect(finish.residual != NULL, false))
      sums[pixel] += vfloat_load_upto(finish.residual + block.y * job->residual_row_step +
                                          pixel * finish.residual_step,
                                      kind.lanes);
    vfloat_store_upto(output, vfloat_clamp(sums[pixel], low, high), kind.lanes);
    output = next_pointer(output, finish.output_step);
  }
}

SIMD_INLINE void convolve_row(block_shape shape, const depthwise_job *job, ptrdiff_t y) {
  const ptrdiff_t reach = (job->x.taps - 1) * job->x.dilation + 1;
  const size_t rest = job->channels % FAST_GRAIN, fast = job->channels - rest;
  for (ptrdiff_t x = 0; x < job->x.outputs; x += BLOCK) {
    ptrdiff_t first = job->x.first + x * job->x.stride;
    ptrdiff_t pixels = job->x.outputs - x < BLOCK ? job->x.outputs - x : BLOCK;
    ptrdiff_t needed = (pixels - 1) * job->x.stride + reach, present = job->x.size - first;
    pixel_block block = {y, x, pixels, first, -first, needed < present ? needed : present};
    if (block.end < block.begin)
      block.end = block.begin;
    if (first >= 0 && needed <= present && pixels == BLOCK) {
      for (size_t channel = 0; channel < fast; channel += LANES)
        convolve_block(shape, (variant){false, fast_lanes(fast - channel)}, job, block, channel);
    } else {
      for (size_t channel = 0; channel < fast; channel += LANES)
        convolve_block(shape, (variant){true, fast_lanes(fast - channel)}, job, block, channel);
    }
    if (rest)
      convolve_block(shape, (variant){true, rest}, job, block, fast);
  }
}

SIMD_INLINE void convolve(const depthwise_job *job, block_shape shape) {
  for (ptrdiff_t y = 0; y < job->y.outputs; y++)
    convolve_row(shape, job, y);
}

#if LANES == 16 /* which sweeps all square windows */
#define WINDOWS(X) X(3, 1) X(5, 1) X(7, 1)
#elif VECTOR_REGISTERS == 32
#define WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
#elif LANES == 8
#define WINDOWS(X) X(3, 1) X(3, 2) X(5, 1)
#else
#define WINDOWS(X) X(3, 1)
#endif

#define DEFINE_WINDOW(width, stride)                                                               \
  static void convolve_##width##_by_##stride(const depthwise_job *job) {                           \
    convolve(job, (block_shape){width, stride});                                                   \
  }
WINDOWS(DEFINE_WINDOW)

static void convolve_any(const depthwise_job *job) { convolve(job, (block_shape){0}); }

static depthwise_function *choose(ptrdiff_t width, ptrdiff_t stride, ptrdiff_t dilation) {
#define WINDOW_ROW(width, stride) {{width, stride}, convolve_##width##_by_##stride},
  static const struct {
    block_shape shape;
    depthwise_function *function;
  } windows[] = {WINDOWS(WINDOW_ROW)};
  for (size_t i = 0; i < sizeof windows / sizeof *windows && dilation == 1; i++)
    if (windows[i].shape.width == width && windows[i].shape.stride == stride)
      return windows[i].function;
  return convolve_any;
}

const depthwise_kernels KERNELS(depthwise) = {.choose = choose};
