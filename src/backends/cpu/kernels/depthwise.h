/* Float depthwise convolution of a rectangle of pixels. */
#ifndef LINNET_KERNELS_DEPTHWISE_H
#define LINNET_KERNELS_DEPTHWISE_H

#include "backends/cpu/kernels/finish.h"

/* The kernels compute this many neighbouring pixels at once. */
enum { DEPTHWISE_PIXELS = 8 };

/* Weights are packed as [group of so many channels][tap][channel of the group]. */
enum { DEPTHWISE_GROUP = 16 };

/* Only the cells from 0 up to `size` are read; the others are zero. Steps are in floats. */
typedef struct {
  ptrdiff_t size, step;
  ptrdiff_t first; /* the cell under the first tap of the first output */
  ptrdiff_t taps, stride, dilation;
  ptrdiff_t outputs;
} depthwise_axis;

typedef struct {
  const float *input; /* cell 0 of both axes */
  depthwise_axis y, x;
  const float *weights;
  size_t channels;
  float_finish finish;
  ptrdiff_t output_row_step, residual_row_step;
  bool prefetches; /* the input is likely to be in no cache */
} depthwise_job;

typedef void depthwise_function(const depthwise_job *job);

/* A kernel's bits do not depend on how the outputs are cut into jobs. */
typedef struct depthwise_kernels {
  /* The fastest kernel for those values along x. All give the same bits. */
  depthwise_function *(*choose)(ptrdiff_t taps, ptrdiff_t stride, ptrdiff_t dilation);
} depthwise_kernels;

#endif
