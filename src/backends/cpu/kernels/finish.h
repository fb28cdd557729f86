/* Where float sums go, and what happens to them in registers on the way. */
#ifndef LINNET_KERNELS_FINISH_H
#define LINNET_KERNELS_FINISH_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

/* output = clamp(sum + bias + residual, low, high). A step is the number of floats from one pixel,
 * or row of a matrix, to the next. */
typedef struct {
  float *output;
  ptrdiff_t output_step;
  const float *bias;     /* one per channel, or NULL */
  const float *residual; /* or NULL */
  ptrdiff_t residual_step;
  size_t residual_shortfall; /* the last channels, which it lacks; only matrix tiles allow any */
  float low, high;
} float_finish;

/* The same, from a later pixel and channel on. */
static inline float_finish finish_at(float_finish finish, ptrdiff_t pixel, ptrdiff_t channel) {
  finish.output += pixel * finish.output_step + channel;
  if (finish.bias)
    finish.bias += channel;
  if (finish.residual)
    finish.residual += pixel * finish.residual_step + channel;
  return finish;
}

/* The same, for every `spacing`th pixel. */
static inline float_finish finish_spaced(float_finish finish, ptrdiff_t spacing) {
  finish.output_step *= spacing;
  finish.residual_step *= spacing;
  return finish;
}

/* For one of several passes that each add a part of the sums to the output. */
static inline float_finish finish_part(float_finish finish, bool is_first, bool is_last) {
  if (!is_first) {
    finish.bias = NULL;
    finish.residual = finish.output;
    finish.residual_step = finish.output_step;
    finish.residual_shortfall = 0;
  }
  if (!is_last) {
    finish.low = -INFINITY;
    finish.high = INFINITY;
  }
  return finish;
}

#endif
