/* Weights that are codes of 2, 4 or 8 bits with a scale for each block, read where they lie.
 *
 * A vector of 32-bit words is a *span* of a column's codes. Shifting it gives the first code of
 * each word, then the second, and so on, so a span's weights come in that order and not along the
 * depth. A row that they multiply is *interleaved* to match, and filled up to whole spans with
 * zeros. */
#ifndef LINNET_KERNELS_BLOCKS_H
#define LINNET_KERNELS_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

/* Columns that follow each other. A block is a power of two of words. */
typedef struct block_columns {
  const uint8_t *codes;
  const float *scales, *zero_points; /* the latter may be NULL, for half the range of a code */
  size_t count, blocks, block_words, bits;
} block_columns;

typedef struct blocks_kernels {
  size_t lanes;
  /* The product of one interleaved row with each column. */
  void (*multiply)(const block_columns *columns, const float *row, float *output);
  /* One span of the columns as part of a panel, which is so many whole vectors wide. */
  void (*pack)(const block_columns *columns, size_t span, float *panel, size_t width);
} blocks_kernels;

#endif
