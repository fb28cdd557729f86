/* Group normalization reshapes an image to [batch, groups, rest], which needs its channels first.
   Between convolutions it is spelled out with the channels last instead, where only the means of
   each channel are regrouped. */
#include "passes/match.h"
#include "passes/permutation.h"

/* The means of the groups, as [batch, groups, 1]. */
static value *emit_group_means(builder *b, value *x, int64_t groups) {
  linnet_list pixels = list_of_axes((1U << (x->info.rank - 1)) - 2);
  value *means = emit_reduce(b, LINNET_REDUCE_MEAN, x, pixels, true);
  means = emit_reshape(b, means, LIST(x->info.dims[0], groups, -1));
  return emit_reduce(b, LINNET_REDUCE_MEAN, means, LIST(2), true);
}

/* Gives each channel of x the number of its group. */
static value *emit_by_channel(builder *b, value *numbers, const value *x, int64_t groups) {
  linnet_broadcast broadcast = {LIST(x->info.dims[0], groups, channels_of(x) / groups)};
  linnet_list shape = static_dims(&x->info);
  for (int axis = 1; axis < shape.count - 1; axis++)
    shape.items[axis] = 1;
  return emit_reshape(b, emit(b, &(recipe){&op_broadcast, &broadcast, INPUTS(numbers)}), shape);
}

static bool is_for_groups(const value *v, const value *x) {
  return !v || (info_same_type(&v->info, &x->info) && (v->info.rank == 0 || channels_of(v) == 1));
}

/* PyTorch gives the groups a bias of zeros, and the channels their own afterwards. */
static bool adds_something(const value *bias) {
  const void *numbers = bias ? value_data(bias) : NULL;
  for (int64_t i = 0; numbers && i < info_elements(&bias->info); i++)
    if (element_get_real(&bias->info, numbers, i) != 0)
      return true;
  return bias && !numbers;
}

static bool puts_channels_first(linnet_list order) {
  for (int axis = 0; axis < order.count; axis++)
    if (order.items[axis] != (axis == 0 ? 0 : axis == 1 ? order.count - 1 : axis - 1))
      return false;
  return order.count > 2;
}

static value *normalize_channels_last(builder *b, node *n) {
  const node *norm = made_by(unshared(node_value(n, 0)), &op_normalize);
  value *planes = operand_of(made_by(operand_of(norm, 0), &op_reshape), 0);
  linnet_list order;
  value *x = transposed_from(planes, &order);
  if (!x || !puts_channels_first(order) || !same_static_shape(planes, n->outputs[0]) ||
      !is_real(x) || !info_same_type(&x->info, node_output(n, 0)) || info_elements(&x->info) == 0)
    return NULL;
  const linnet_normalize *normalize = norm->descriptor;
  const tensor_info *grouped = node_input(norm, 0);
  value *scale = node_value(norm, 1), *bias = node_value(norm, 2);
  int64_t groups = grouped->dims[1];
  if (normalize->function != LINNET_NORMALIZE_STANDARD || grouped->rank != 3 ||
      normalize_mask(norm) != 1U << 2 || grouped->dims[0] != x->info.dims[0] ||
      channels_of(x) % groups != 0 || !is_for_groups(scale, x) || !is_for_groups(bias, x))
    return NULL;

  value *mean = emit_by_channel(b, emit_group_means(b, x, groups), x, groups);
  value *squares = emit_binary(b, LINNET_SQUARED_DIFFERENCE, x, mean);
  value *variance = emit_group_means(b, squares, groups);
  value *factor =
      emit_unary(b, LINNET_RSQRT, emit_binary_scalar(b, LINNET_ADD, variance, normalize->epsilon));
  factor = scale ? emit_binary(b, LINNET_MULTIPLY, factor, scale) : factor;
  value *y = emit_binary(b, LINNET_MULTIPLY, emit_binary(b, LINNET_SUBTRACT, x, mean),
                         emit_by_channel(b, factor, x, groups));
  y = adds_something(bias) ? emit_binary(b, LINNET_ADD, y, emit_by_channel(b, bias, x, groups)) : y;
  return emit_reordered(b, y, order);
}

const rule group_norm_rules[] = {
    {&op_reshape, normalize_channels_last},
    {0},
};
