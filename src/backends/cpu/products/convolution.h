/* The algorithms for float convolution, among which convolution.c chooses. */
#ifndef LINNET_BACKENDS_CPU_CONVOLUTION_H
#define LINNET_BACKENDS_CPU_CONVOLUTION_H

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/products/layer.h"
#include "backends/cpu/products/product.h"

/* Costs are times, in multiplies of one vector. This adds the reading of weights from memory to
   that of the arithmetic, with which it mostly overlaps. */
double cost_with_weights(double arithmetic, size_t weight_count);

/* One matrix product over the windows. The weights are [output channel][tap][input channel], or
   with `depth_major` a matrix [input channel][output channel]. */
linnet_status direct_compile(compiler *c, node *n, const conv_shape *shape, bool depth_major);
double direct_cost(const cpu_isa *isa, const conv_shape *shape);

/* Whether staging would take absurd amounts of memory, as with a huge dilation. */
bool direct_is_too_sparse(const conv_shape *shape);

/* Whether the depthwise kernels suit, once each input channel is repeated for its outputs. */
bool conv_is_depthwise(const conv_shape *shape);

/* Replaces an input of floats or bytes by one with a channel for each output channel. */
linnet_status add_repeating_step(compiler *c, const conv_shape *shape, value **input);

/* For one input channel per group. */
linnet_status depthwise_compile(compiler *c, node *n, const conv_shape *shape);

/* The number of floats in packed weights. */
size_t depthwise_packed_size(int64_t channels, int64_t taps);

/* Packs one of the taps. The channels repeat to fill the last group. */
void depthwise_pack_tap(float *packed, int64_t channels, int64_t taps, int64_t tap,
                        const float *from, int64_t channel_step);

/* The job for a patch, whose plane is one of the input. Its rows are `row_pixels` apart. */
depthwise_job depthwise_patch_job(const conv_shape *s, const tensor *input, patch p,
                                  const float *weights, float_finish finish, int64_t row_pixels);

/* For groups with as many outputs as inputs, and so few that several share a vector. */
bool conv_has_narrow_groups(const cpu_isa *isa, const conv_shape *shape);
linnet_status grouped_compile(compiler *c, node *n, const conv_shape *shape);

/* The cheapest variant that costs less than `cost_to_beat`, or NULL. */
const struct winograd_variant *winograd_choose(const compiler *c, const conv_shape *shape,
                                               double cost_to_beat);

/* With a `concat` that makes the input, the step reads the two parts of that instead. */
linnet_status winograd_compile(compiler *c, node *n, const conv_shape *shape,
                               const struct winograd_variant *variant, const node *concat);

/* The same for Winograd down the rows alone. It takes one group and constant weights, and lowers
 * the cost to its own. */
const struct winograd_variant *row_winograd_choose(const compiler *c, const node *n,
                                                   const conv_shape *shape, double *cost_to_beat);
linnet_status row_winograd_compile(compiler *c, node *n, const conv_shape *shape,
                                   const struct winograd_variant *variant);

/* Compiles a concat along the channels together with the convolution that follows, if that can read
   the parts where they lie. Then a part can stay in the window of a chain, as a decoder's should.
 */
linnet_status convolution_compile_concat(compiler *c, node *concat, bool *is_compiled);

#endif
