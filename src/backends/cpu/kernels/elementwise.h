/* Elementwise functions, each over a block of rows and columns. */
#ifndef LINNET_KERNELS_ELEMENTWISE_H
#define LINNET_KERNELS_ELEMENTWISE_H

#include <linnet/descriptors.h>

#include "backends/cpu/kernels/move.h"

/* What arithmetic is done in. Narrower types are widened first, and a bool is an int32 0 or 1. */
typedef enum carrier { CARRIER_FLOAT32, CARRIER_INT32, CARRIER_INT64, CARRIER_COUNT } carrier;

enum { MAX_ARITY = 3 };

/* Columns are adjacent, except that an input may have a column step of zero. The output may be an
 * input of the same element size. */
typedef struct elementwise_job {
  const plane *output, *inputs[MAX_ARITY];
  size_t rows, columns;
  float alpha, beta;
} elementwise_job;

typedef void elementwise_function(const elementwise_job *job);

/* Functions that need no carrier, and so fill a vector with narrow elements. Of each 16 bits of the
 * result, those that are set in the number beta are inverted. */
typedef enum packed_function {
  PACKED_NONE,
  PACKED_LEAST_BYTE,  /* unsigned; the operands are first inverted likewise by alpha */
  PACKED_LEAST_SHORT, /* signed, and likewise */
  PACKED_XOR,
  PACKED_FUNCTION_COUNT
} packed_function;

/* An entry is NULL where there is no such kernel. */
typedef struct elementwise_kernels {
  size_t lanes;
  elementwise_function *unary[CARRIER_COUNT][LINNET_UNARY_COUNT];
  elementwise_function *binary[CARRIER_COUNT][LINNET_BINARY_COUNT];
  elementwise_function *packed[PACKED_FUNCTION_COUNT];
  elementwise_function *multiply_add; /* alpha (x y) + beta z, of floats, with signs as factors */
  elementwise_function *select[CARRIER_COUNT];
  elementwise_function *is_nonzero[CARRIER_COUNT];
  elementwise_function *logical_not, *uint64_shift_right;
  /* [from][to]. Floats round toward zero and saturate, NaN gives 0, and integers wrap. */
  elementwise_function *convert[CARRIER_COUNT][CARRIER_COUNT];
  /* From floats to integers of 1 or 2 bytes, by size, likewise. The bounds are alpha and beta. */
  elementwise_function *saturate[3];
  /* Between a type and its carrier. Narrowing rounds a float and wraps an integer. */
  elementwise_function *widen[LINNET_DTYPE_COUNT], *narrow[LINNET_DTYPE_COUNT];
  /* Between quantized integers and floats: alpha is the scale, and beta the zero point. */
  elementwise_function *dequantize[LINNET_DTYPE_COUNT], *quantize[LINNET_DTYPE_COUNT];
} elementwise_kernels;

#endif
