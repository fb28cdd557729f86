/* Chooses the algorithm for a float convolution. */
#include "backends/cpu/products/convolution.h"

#include <math.h>

#include "backends/cpu/kernels/matrix.h"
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

static bool may_transform(const node *n, const conv_shape *shape) {
  return shape->groups == 1 && !conv_is_depthwise(shape) && node_value(n, 1)->constant;
}

static linnet_status compile_convolution(compiler *c, node *n) {
  conv_shape shape = conv_shape_of(n);
  if (conv_is_depthwise(&shape))
    return depthwise_compile(c, n, &shape);
  if (conv_has_narrow_groups(cpu_kernels(c), &shape))
    return grouped_compile(c, n, &shape);
  if (may_transform(n, &shape)) {
    double cost = direct_cost(cpu_kernels(c), &shape);
    const struct winograd_variant *by_rows = row_winograd_choose(c, n, &shape, &cost);
    const struct winograd_variant *by_tiles = winograd_choose(c, &shape, cost);
    if (by_tiles)
      return winograd_compile(c, n, &shape, by_tiles, NULL);
    if (by_rows)
      return row_winograd_compile(c, n, &shape, by_rows);
  }
  return direct_compile(c, n, &shape, false);
}

/* The first part must be whole vectors, as Winograd's transforms write those. */
static bool joins_two_runs_of_channels(const compiler *c, const node *concat) {
  int last = node_output(concat, 0)->rank - 1;
  return concat->input_count == 2 && node_is_float32(concat) &&
         axis_index(((const linnet_axis *)concat->descriptor)->axis, last + 1) == last &&
         node_input(concat, 0)->dims[last] % (int64_t)cpu_kernels(c)->matrix->lanes == 0;
}

linnet_status convolution_compile_concat(compiler *c, node *concat, bool *is_compiled) {
  *is_compiled = false;
  node *n = compiler_follower(c, concat->outputs[0]);
  if (!n || n->op != &op_convolution || node_value(n, 0) != concat->outputs[0] ||
      !accepts_convolution(n) || !joins_two_runs_of_channels(c, concat))
    return LINNET_OK;
  conv_shape shape = conv_shape_of(n);
  const struct winograd_variant *variant =
      may_transform(n, &shape) ? winograd_choose(c, &shape, direct_cost(cpu_kernels(c), &shape))
                               : NULL;
  if (!variant)
    return LINNET_OK;
  *is_compiled = true;
  TRY(compiler_absorb(c, n));
  return winograd_compile(c, n, &shape, variant, concat);
}

const cpu_rule convolution_rules[] = {{&op_convolution, accepts_convolution, compile_convolution},
                                      {0}};
