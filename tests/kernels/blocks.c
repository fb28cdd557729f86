/* Block-quantized weights against codes that are taken apart one by one. */
#include "backends/cpu/kernels/blocks.h"

#include "harness.h"

static block_columns make_columns(size_t count, size_t blocks, size_t block_words, size_t bits,
                                  bool has_zero_points) {
  return (block_columns){guarded_bytes(count * blocks * block_words * 4),
                         guarded_floats(count * blocks, -0.1F, 0.1F),
                         has_zero_points ? guarded_floats(count * blocks, 0, 9) : NULL,
                         count,
                         blocks,
                         block_words,
                         bits};
}

/* The weight that comes at `index` in the interleaved order. */
static float weight_at(const block_columns *c, size_t lanes, size_t column, size_t index) {
  size_t codes = 32 / c->bits, word = index / (lanes * codes) * lanes + index % lanes;
  if (word >= c->blocks * c->block_words)
    return 0;
  size_t block = column * c->blocks + word / c->block_words;
  size_t bit = (column * c->blocks * c->block_words + word) * 32 + index / lanes % codes * c->bits;
  int code = c->codes[bit / 8] >> bit % 8 & ((1 << c->bits) - 1);
  float zero = c->zero_points ? c->zero_points[block] : (float)(1 << (c->bits - 1));
  return ((float)code - zero) * c->scales[block];
}

void check_blocks(const cpu_isa *isa) {
  block_columns c = make_columns((size_t)random_int(1, 20), (size_t)random_int(1, 21),
                                 1U << random_int(0, 5), 2U << random_int(0, 2), random_int(0, 1));
  begin_case("%zu columns of %zu blocks of %zu words, %zu bits", c.count, c.blocks, c.block_words,
             c.bits);
  size_t lanes = isa->blocks->lanes, span = lanes * 32 / c.bits;
  size_t spans = (c.blocks * c.block_words + lanes - 1) / lanes;
  size_t chosen = (size_t)random_int(0, (int)spans - 1);
  float *row = guarded_floats(spans * span, -1, 1), *sums = guarded_floats(c.count, 0, 0);
  size_t width = (c.count + lanes - 1) / lanes * lanes, codes = span / lanes;
  float *panel = guarded_floats(width * span, 0, 0);
  isa->blocks->multiply(&c, row, sums);
  isa->blocks->pack(&c, chosen, panel, width);
  for (size_t column = 0; column < c.count; column++) {
    double sum = 0;
    for (size_t i = 0; i < spans * span; i++) {
      float weight = weight_at(&c, lanes, column, i);
      sum += (double)weight * row[i];
      if (i / span == chosen)
        expect_true(panel[(i % lanes * codes + i % span / lanes) * width + column] == weight);
    }
    expect_floats(&sums[column], &(float){(float)sum}, 1, 2e-4F);
  }
}

void bench_blocks(const cpu_isa *isa) {
  enum { COLUMNS = 16, DEPTH = 2048, BLOCK = 32 };
  block_columns c = make_columns(COLUMNS, DEPTH / BLOCK, BLOCK / 8, 4, false);
  float *row = guarded_floats(DEPTH, -1, 1), sums[COLUMNS];
  BENCH (COLUMNS *DEPTH, "a row by 4-bit weights")
    isa->blocks->multiply(&c, row, sums);
}
