/* Faster depthwise kernels, for square windows without dilation. */
#ifndef LINNET_KERNELS_DEPTHWISE_SWEEP_H
#define LINNET_KERNELS_DEPTHWISE_SWEEP_H

#include "backends/cpu/kernels/depthwise.h"

typedef struct depthwise_sweep_kernels {
  /* NULL in a set that has none. Gives the kernel for those values along both axes, or NULL. */
  depthwise_function *(*choose)(ptrdiff_t taps, ptrdiff_t stride);
} depthwise_sweep_kernels;

#endif
