/* What back ends need to know of a product with block-quantized weights. */
#ifndef LINNET_OPS_BLOCK_MATMUL_H
#define LINNET_OPS_BLOCK_MATMUL_H

#include "graph/graph.h"

enum { BLOCK_INPUT, BLOCK_CODES, BLOCK_SCALES, BLOCK_ZERO_POINTS };

/* Of each code. */
int64_t block_matmul_bits(const node *n);

#endif
