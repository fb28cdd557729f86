/* The greatest element is found by its key: the element, with its index in the bits below. */
#include "backends/cpu/kernels/quantized_pool.h"

#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/doubles.h"
#include "backends/cpu/simd/lanes.h"

SIMD_INLINE int index_bits(size_t size) { return 31 - 8 * (int)size; }

/* Complemented, the first of equal elements has the greatest key. */
SIMD_INLINE int32_t index_flip(const quantized_pooling *q) {
  return q->last_index ? 0 : (1 << index_bits(q->size)) - 1;
}

SIMD_INLINE bool is_sum(const quantized_pooling *q) {
  return q->result == POOL_RESULT_SUM || q->result == POOL_RESULT_PART;
}

SIMD_INLINE vint take(vint so_far, vint x, vint indices, size_t size, bool sums) {
  return sums ? so_far + x : vint_max(so_far, x << index_bits(size) | indices);
}

/* Stores `count` results, from that element of the output on. */
static void store_results(const pool_job *job, vint pooled, ptrdiff_t place, size_t count) {
  const quantized_pooling *q = job->quantized;
  if (q->result == POOL_RESULT_INDEX) {
    vint indices = (pooled ^ index_flip(q)) & ((1 << index_bits(q->size)) - 1);
    vint_store_wide_upto((int64_t *)job->output + place, indices, count);
    return;
  }
  bool sums = is_sum(q);
  int32_t taps = sums ? (int32_t)(job->taps[0] * job->taps[1] * job->taps[2]) : 1;
  vint centered = (sums ? pooled : pooled >> index_bits(q->size)) - taps * q->zero_point;
  if (q->result == POOL_RESULT_PART) {
    vfloat_store_upto((float *)job->output + place, (vfloat)centered, count);
    return;
  }
  /* Dividing, unlike multiplying by a reciprocal, keeps ties exact. */
  vdoubles steps =
      vdoubles_times_over(vint_to_doubles(centered), q->scale, job->divisor * q->output_scale);
  vfloat stored = vfloat_clamp(vdoubles_round(steps) + q->output_zero_point, vfloat_splat(q->low),
                               vfloat_splat(q->high));
  if (q->size == 1)
    lanes_store_upto((char *)job->output + place, lanes_of_whole(stored, 1), 1, count);
  else
    lanes_store_upto((int16_t *)job->output + place, lanes_of_whole(stored, 2), 2, count);
}

/* `width` vectors of channels. If that is one, it may have fewer `count` of them. */
SIMD_INLINE void pool_channels(const pool_job *job, ptrdiff_t pixel, size_t channel, int width,
                               size_t count, size_t size, bool sums) {
  const char *first =
      (const char *)job->input + (pixel * job->steps.pixel + (ptrdiff_t)channel) * (ptrdiff_t)size;
  const int32_t flip = job->quantized->flip, flip_of_index = index_flip(job->quantized);
  vint pooled[4] = {0};
  for (ptrdiff_t z = 0; z < (ptrdiff_t)job->taps[0]; z++) {
    for (ptrdiff_t y = 0; y < (ptrdiff_t)job->taps[1]; y++) {
      const char *from = first + pool_tap_offset(&job->steps, z, y, 0) * (ptrdiff_t)size;
      for (int32_t x = 0; x < (int32_t)job->taps[2];
           x++, from += job->steps.taps[2] * (ptrdiff_t)size) {
        UNROLL
        for (size_t v = 0; v < 4; v++)
          if (v < (size_t)width)
            pooled[v] =
                take(pooled[v], (vint)lanes_load_upto(from + v * LANES * size, size, count) ^ flip,
                     vint_splat(x ^ flip_of_index), size, sums);
      }
    }
  }
  UNROLL
  for (size_t v = 0; v < 4; v++)
    if (v < (size_t)width)
      store_results(job, pooled[v], pixel * job->output_step + (ptrdiff_t)(channel + v * LANES),
                    count);
}

SIMD_INLINE void pool_across(const pool_job *job, size_t size, bool sums) {
  const size_t channels = job->channels;
  for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)job->pixels; pixel++) {
    size_t channel = 0;
    for (; sums && channel + 4 * LANES <= channels; channel += 4 * LANES)
      pool_channels(job, pixel, channel, 4, LANES, size, sums);
    /* The last vector overlaps the one before it, and gives the same results again. */
    for (; channels >= LANES && channel < channels; channel += LANES)
      pool_channels(job, pixel, channel + LANES <= channels ? channel : channels - LANES, 1, LANES,
                    size, sums);
    if (channels < LANES)
      pool_channels(job, pixel, 0, 1, channels, size, sums);
  }
}

SIMD_INLINE int32_t pool_line(const char *line, int32_t length, int32_t flip, int32_t flip_of_index,
                              size_t size, bool sums) {
  vint pooled = {0}, indices = vint_lane_indices();
  int32_t done = 0;
  for (; done + LANES <= length; done += LANES)
    pooled = take(pooled, (vint)lanes_load(line + (size_t)done * size, size) ^ flip,
                  (indices + done) ^ flip_of_index, size, sums);
  if (done < length) {
    int32_t start = done > 0 ? length - LANES : 0;
    vint x = (vint)lanes_load_upto(line + (size_t)start * size, size, (size_t)length) ^ flip;
    indices += start;
    vint is_new = (indices >= done) & (indices < length);
    pooled = take(pooled, x & is_new, (indices ^ flip_of_index) & is_new, size, sums);
  }
  return sums ? vint_sum(pooled) : vint_largest(pooled);
}

SIMD_INLINE void pool_along(const pool_job *job, size_t size, bool sums) {
  const int32_t flip = job->quantized->flip, flip_of_index = index_flip(job->quantized);
  const ptrdiff_t step = job->steps.pixel * (ptrdiff_t)size;
  for (size_t first = 0; first < job->pixels; first += LANES) {
    size_t count = job->pixels - first < LANES ? job->pixels - first : LANES;
    int32_t pooled[LANES] = {0};
    for (size_t i = 0; i < count; i++)
      pooled[i] = pool_line((const char *)job->input + (ptrdiff_t)(first + i) * step,
                            (int32_t)job->taps[2], flip, flip_of_index, size, sums);
    store_results(job, vint_load(pooled), (ptrdiff_t)first, count);
  }
}

SIMD_INLINE void specialise(const pool_job *job, void (*pool)(const pool_job *, size_t, bool)) {
  bool sums = is_sum(job->quantized);
  if (job->quantized->size == 1)
    sums ? pool(job, 1, true) : pool(job, 1, false);
  else
    sums ? pool(job, 2, true) : pool(job, 2, false);
}

static void across(const pool_job *job) { specialise(job, pool_across); }
static void add_parts(const pool_job *job) { pool_across(job, sizeof(int32_t), true); }
static void along(const pool_job *job) { specialise(job, pool_along); }

/* `square` is the window's side if that is known, and otherwise 0. */
SIMD_INLINE void pick_vector(const pool_job *job, const char *from, char *to, size_t count,
                             vbyte flip, int square) {
  vbyte greatest = {0};
  UNROLL
  for (int tap = 0; tap < 9; tap++)
    if (tap < square * square)
      greatest = vbyte_max(
          greatest, vbyte_load_upto(
                        from + pool_tap_offset(&job->steps, 0, tap / square, tap % square), count) ^
                        flip);
  for (ptrdiff_t z = 0; square == 0 && z < (ptrdiff_t)job->taps[0]; z++)
    for (ptrdiff_t y = 0; y < (ptrdiff_t)job->taps[1]; y++)
      for (ptrdiff_t x = 0; x < (ptrdiff_t)job->taps[2]; x++)
        greatest = vbyte_max(
            greatest, vbyte_load_upto(from + pool_tap_offset(&job->steps, z, y, x), count) ^ flip);
  vbyte_store_upto(to, greatest ^ flip, count);
}

SIMD_INLINE void pick_pixels(const pool_job job, int square) {
  const vbyte flip = vbyte_splat((uint8_t)job.quantized->flip);
  const size_t rest = job.channels % VECTOR_BYTES, whole = job.channels - rest;
  for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)job.pixels; pixel++) {
    const char *from = (const char *)job.input + pixel * job.steps.pixel;
    char *to = (char *)job.output + pixel * job.output_step;
    for (size_t channel = 0; channel < whole; channel += VECTOR_BYTES)
      pick_vector(&job, from + channel, to + channel, VECTOR_BYTES, flip, square);
    if (rest > 0)
      pick_vector(&job, from + whole, to + whole, rest, flip, VECTOR_BYTES == 64 ? square : 0);
  }
}

static void pick_bytes(const pool_job *job) {
  size_t square = pool_square(job);
  if (square == 2)
    pick_pixels(*job, 2);
  else if (square == 3)
    pick_pixels(*job, 3);
  else
    pick_pixels(*job, 0);
}

const quantized_pool_kernels KERNELS(quantized_pool) = {across, along, add_parts, pick_bytes};
