/* A group of n channels is n depthwise convolutions of the same input, whose sums change lanes only
 * once, when they are added up. */
#include "backends/cpu/kernels/grouped.h"

#include "backends/cpu/simd/simd.h"

typedef vfloat tile_vector;

SIMD_INLINE vfloat tile_multiply(vfloat sum, vfloat a, vfloat b) { return vfloat_fma(a, b, sum); }

#include "backends/cpu/kernels/tile.h"

enum { WIDEST = 8, MOST_PIXELS = 4 };

SIMD_INLINE vfloat add_up(vfloat sums[], int width) {
  UNROLL
  for (int k = 0; k < 4 && width > 4; k++)
    sums[k] += SWAP_LANES(sums[k + 4], 4);
  UNROLL
  for (int k = 0; k < 2 && width > 2; k++)
    sums[k] += SWAP_LANES(sums[k + 2], 2);
  return sums[0] + SWAP_LANES(sums[1], 1);
}

SIMD_INLINE void accumulate(vfloat sums[][WIDEST], int pixels, int width,
                            const char *const starts[], const matrix_rows *windows,
                            const float *weights, size_t lanes) {
  for (size_t tap = 0; tap < windows->tap_count; tap++, weights += width * LANES) {
    vfloat inputs[MOST_PIXELS];
    UNROLL
    for (int p = 0; p < pixels; p++)
      inputs[p] =
          in_register(vfloat_load_upto((const float *)(starts[p] + windows->taps[tap]), lanes));
    UNROLL
    for (int k = 0; k < width; k++) {
      vfloat weight = in_register(vfloat_load(weights + k * LANES));
      UNROLL
      for (int p = 0; p < pixels; p++)
        sums[p][k] = tile_multiply(sums[p][k], inputs[p], weight);
    }
  }
}

SIMD_INLINE void convolve_vector(const grouped_job *job, int width, size_t channel, size_t lanes) {
  const int fitting = (VECTOR_REGISTERS - 1) / (width + 1);
  const int pixels = fitting < MOST_PIXELS ? fitting : MOST_PIXELS;
  const float *weights = job->weights + channel * job->windows.tap_count * (size_t)width;
  float_finish finish = finish_at(job->finish, 0, (ptrdiff_t)channel);
  tile_cursor cursor = tile_first_row(&job->windows);
  cursor.row += channel * sizeof(float);
  while (cursor.remaining > 0) {
    const char *starts[MOST_PIXELS];
    size_t count = tile_take_rows(starts, pixels, &cursor, &job->windows);
    vfloat sums[MOST_PIXELS][WIDEST];
    UNROLL
    for (int p = 0; p < pixels; p++) {
      sums[p][0] = finish.bias ? vfloat_load_upto(finish.bias, lanes) : vfloat_splat(0);
      UNROLL
      for (int k = 1; k < width; k++)
        sums[p][k] = vfloat_splat(0);
    }
    accumulate(sums, pixels, width, starts, &job->windows, weights, lanes);
    UNROLL
    for (int p = 0; p < pixels; p++) {
      if ((size_t)p == count)
        break;
      vfloat y = add_up(sums[p], width);
      if (finish.residual)
        y += vfloat_load_upto(finish.residual, lanes);
      /* Read from the job each time, as there are no registers left to keep them. */
      y = vfloat_clamp(y, vfloat_splat(job->finish.low), vfloat_splat(job->finish.high));
      vfloat_store_upto(finish.output, y, lanes);
      finish = finish_at(finish, 1, 0);
    }
  }
}

SIMD_INLINE void convolve(const grouped_job *job, int width) {
  for (size_t channel = 0; channel < job->channels; channel += LANES)
    convolve_vector(job, width, channel, job->channels - channel);
}

static void convolve_2(const grouped_job *job) { convolve(job, 2); }
static void convolve_4(const grouped_job *job) { convolve(job, 4); }
static void convolve_8(const grouped_job *job) { convolve(job, 8); }

const grouped_kernels KERNELS(grouped) = {
    {LANES > 4 ? convolve_2 : NULL, LANES > 4 ? convolve_4 : NULL, LANES > 8 ? convolve_8 : NULL}};
