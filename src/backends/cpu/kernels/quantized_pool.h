/* Pooling and reductions of quantized integers of 8 or 16 bits, with exact sums. */
#ifndef LINNET_KERNELS_QUANTIZED_POOL_H
#define LINNET_KERNELS_QUANTIZED_POOL_H

#include <stdbool.h>

#include "backends/cpu/kernels/pool.h"

typedef enum pool_result {
  POOL_RESULT_SUM, /* over the job's divisor */
  POOL_RESULT_GREATEST,
  POOL_RESULT_INDEX, /* of the greatest along taps[2], as an int64 */
  POOL_RESULT_PART,  /* of a sum: an int32, in steps from the zero point */
} pool_result;

/* An element stands for ((stored ^ flip) - zero_point) * scale, so flipping every bit, with a
 * negative scale, finds the least. A window has at most 2^(31 - bits) taps. */
typedef struct quantized_pooling {
  pool_result result;
  size_t size; /* of the elements, in and out */
  int32_t flip, zero_point;
  double scale, output_scale;
  float output_zero_point, low, high;
  bool last_index;
} quantized_pooling;

typedef struct quantized_pool_kernels {
  pool_function *across;
  /* One channel with adjacent taps[2], and adjacent results. */
  pool_function *along;
  /* Takes parts of sums as its input, and so needs a flip and a zero point of 0. */
  pool_function *add_parts;
  /* The greatest, stored as it is. */
  pool_function *pick_bytes;
} quantized_pool_kernels;

#endif
