/* How the depthwise kernels find their operands. */
#ifndef LINNET_KERNELS_DEPTHWISE_OPERANDS_H
#define LINNET_KERNELS_DEPTHWISE_OPERANDS_H

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/simd/simd.h"

SIMD_INLINE bool is_within(ptrdiff_t cell, ptrdiff_t size) { return (size_t)cell < (size_t)size; }

SIMD_INLINE const float *channel_weights(const depthwise_job *job, size_t channel, ptrdiff_t taps) {
  size_t place = channel % DEPTHWISE_GROUP;
  return job->weights + (channel - place) * (size_t)taps + place;
}

SIMD_INLINE vfloat channel_bias(const depthwise_job *job, size_t channel, size_t lanes) {
  return job->finish.bias ? vfloat_load_upto(job->finish.bias + channel, lanes) : vfloat_splat(0);
}

#endif
