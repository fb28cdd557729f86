#include "backends/cpu/kernels/blocks.h"

#include "backends/cpu/simd/simd.h"

enum { WORD_BYTES = 4, WORD_BITS = 32, FEWEST_CODES = 4 /* in a word */, BYTES_AHEAD = 6144 };

/* Each lane has a word, and the scale and zero point of that word's block. */
enum { WORDS, SCALES, ZERO_POINTS, PART_COUNT };

typedef struct span_words {
  vfloat parts[PART_COUNT];
} span_words;

SIMD_INLINE vfloat spread_over_words(const float *per_block, size_t remaining, int shift,
                                     size_t ahead) {
  __builtin_prefetch(per_block + ahead);
  vint items = (vint)vfloat_load_upto(per_block, remaining);
  return (vfloat)vint_pick(items, items, vint_lane_indices() >> shift);
}

/* Lanes past the end of the column have a scale of zero. */
SIMD_INLINE span_words load_span(block_columns c, size_t column, size_t span, size_t bits,
                                 size_t bytes_ahead) {
  int shift = __builtin_ctzll(c.block_words);
  size_t words = c.blocks << shift, word = span * LANES, block = word >> shift;
  const uint8_t *codes = c.codes + (column * words + word) * WORD_BYTES;
  size_t first = column * c.blocks + block, remaining = c.blocks - block;
  __builtin_prefetch(codes + bytes_ahead);
  size_t ahead = bytes_ahead / WORD_BYTES >> shift;
  span_words s;
  s.parts[WORDS] =
      (vfloat)(word + LANES <= words ? vbyte_load(codes)
                                     : vbyte_load_partial(codes, (words - word) * WORD_BYTES));
  s.parts[SCALES] = spread_over_words(c.scales + first, remaining, shift, ahead);
  s.parts[ZERO_POINTS] = c.zero_points
                             ? spread_over_words(c.zero_points + first, remaining, shift, ahead)
                             : vfloat_splat((float)(1 << (bits - 1)));
  return s;
}

/* The code at `place` in each word, less its zero point. */
SIMD_INLINE vfloat centered(span_words s, size_t place, size_t bits) {
  vuint shifted = (vuint)s.parts[WORDS] >> (place * bits);
  if (LANES == 16 && bits == 4) { /* a permutation masks and converts at once */
    vint numbers = (vint)vint_to_float(vint_lane_indices());
    return (vfloat)vint_pick(numbers, numbers, (vint)shifted) - s.parts[ZERO_POINTS];
  }
  return vint_to_float((vint)(shifted & ((1U << bits) - 1))) - s.parts[ZERO_POINTS];
}

SIMD_INLINE void multiply_with(block_columns c, const float *row, float *output, size_t bits) {
  size_t spans = (c.blocks * c.block_words + LANES - 1) / LANES;
  for (size_t column = 0; column < c.count; column++) {
    vfloat total = {0};
    const float *x = row;
    for (size_t span = 0; span < spans; span++) {
      span_words s = load_span(c, column, span, bits, BYTES_AHEAD);
      vfloat sums[2] = {0};
      for (size_t place = 0; place < WORD_BITS / bits; place += FEWEST_CODES) {
        UNROLL
        for (size_t i = 0; i < FEWEST_CODES; i++, x += LANES)
          sums[i % 2] = vfloat_fma(centered(s, place + i, bits), vfloat_load(x), sums[i % 2]);
      }
      total = vfloat_fma(sums[0] + sums[1], s.parts[SCALES], total);
    }
    output[column] = vfloat_sum(total);
  }
}

static void multiply(const block_columns *columns, const float *row, float *output) {
  if (columns->bits == 4)
    multiply_with(*columns, row, output, 4);
  else
    multiply_with(*columns, row, output, columns->bits);
}

/* Leaves one column in each lane. */
static __attribute__((noinline)) void transpose_spans(span_words spans[LANES], int part) {
  vfloat square[LANES];
  UNROLL
  for (int i = 0; i < LANES; i++)
    square[i] = spans[i].parts[part];
  vfloat_transpose(square);
  UNROLL
  for (int i = 0; i < LANES; i++)
    spans[i].parts[part] = square[i];
}

SIMD_INLINE void store_words(const span_words words[LANES], float *panel, size_t width,
                             size_t bits) {
  for (size_t word = 0; word < LANES; word++) {
    const span_words s = words[word];
    for (size_t place = 0; place < WORD_BITS / bits; place++, panel += width)
      vfloat_store(panel, centered(s, place, bits) * s.parts[SCALES]);
  }
}

static void pack(const block_columns *columns, size_t span, float *panel, size_t width) {
  const block_columns c = *columns;
  for (size_t first = 0; first < width; first += LANES) {
    span_words spans[LANES];
    for (size_t i = 0; i < LANES; i++)
      spans[i] = load_span(c, first + i < c.count ? first + i : 0, span, c.bits, VECTOR_BYTES);
    for (int part = 0; part < (c.zero_points ? PART_COUNT : ZERO_POINTS); part++)
      transpose_spans(spans, part);
    if (c.bits == 4)
      store_words(spans, panel + first, width, 4);
    else
      store_words(spans, panel + first, width, c.bits);
  }
}

const blocks_kernels KERNELS(blocks) = {.lanes = LANES, .multiply = multiply, .pack = pack};
