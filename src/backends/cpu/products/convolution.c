/* Chooses the algorithm for a float convolution. */
#include "backends/cpu/products/convolution.h"

#include <math.h>

#include "ops/ops.h"

/* From this many outputs per input channel, a matrix tile per group beats repeating the input. */
enum { WIDE_MULTIPLIER = 16 };

double cost_with_weights(double arithmetic, size_t weight_count) {
  const double per_weight = 0.9, not_overlapped = 0.35;
  double reading = per_weight * (double)weight_count;
  return fmax(arithmetic, reading) + not_overlapped * fmin(arithmetic, reading);
}

bool conv_is_depthwise(const conv_shape *s) {
  if (s->groups != s->in_channels)
    return false;
  /* A filter on a single channel runs along the pixels, unless those are strided. */
  if (s->groups == 1)
    return s->out_channels == 1 && s->x.stride == 1;
  return s->out_channels < WIDE_MULTIPLIER * s->groups;
}

static bool accepts_convolution(const node *n) {
  if (!node_is_float32(n))
    return false;
  conv_shape shape = conv_shape_of(n);
  return !direct_is_too_sparse(&shape);
}

static linnet_status compile_convolution(compiler *c, node *n) {
  conv_shape shape = conv_shape_of(n);
  if (conv_is_depthwise(&shape))
    return depthwise_compile(c, n, &shape);
  const cpu_isa *isa = cpu_kernels(c);
  if (conv_has_narrow_groups(isa, &shape))
    return grouped_compile(c, n, &shape);
  const struct winograd_variant *variant =
      node_value(n, 1)->constant ? winograd_choose(c, &shape, direct_cost(isa, &shape)) : NULL;
  return variant ? winograd_compile(c, n, &shape, variant) : direct_compile(c, n, &shape, false);
}

const cpu_rule convolution_rules[] = {{&op_convolution, accepts_convolution, compile_convolution},
                                      {0}};
