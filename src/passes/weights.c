/* Folds arithmetic with per-channel constants, such as batch norm, into the weights and the bias of
   a convolution, a transposed convolution or a matrix product. */
#include <math.h>

#include "passes/match.h"

/* A constant that is applied to each output channel of a weighted node. */
typedef struct adjustment {
  const node *weighted;
  int64_t channels;
  value *constant;
} adjustment;

/* For a node that has `function`, or else `inverse` with the constant on the right. */
static bool read_adjustment(const node *n, linnet_binary_function function,
                            linnet_binary_function inverse, adjustment *a) {
  int sides = made_by_binary(n->outputs[0], function)  ? 2
              : made_by_binary(n->outputs[0], inverse) ? 1
                                                       : 0;
  for (int side = 0; side < sides; side++) {
    value *y = node_value(n, side);
    *a = (adjustment){weighted_producer(y), .constant = node_value(n, 1 - side)};
    if (!a->weighted || y->info.rank < 1 || !is_channel_constant(a->constant, y))
      continue;
    const value *bias = node_value(a->weighted, 2);
    a->channels = y->info.dims[y->info.rank - 1];
    /* A plain integer bias is in the units of the sum. */
    return a->channels > 0 && (!bias || (bias->constant && !info_is_exact(&bias->info)));
  }
  return false;
}

static double channel_number(const value *v, int64_t channel) {
  const void *data = value_data(v);
  return data ? element_get_real(&v->info, data, channel % info_elements(&v->info)) : 0;
}

/* Reading a constant may have to restore its bytes, which can fail. */
static bool can_read(const value *v) { return !v || value_data(v); }

static value *emit_bias(builder *b, int64_t channels, float **numbers) {
  void *data = NULL;
  value *bias = emit_blank(b, &(tensor_info){LINNET_FLOAT32, 1, {channels}}, &data);
  *numbers = data;
  return bias;
}

static value *absorb_offset(builder *b, node *n) {
  adjustment a;
  if (!read_adjustment(n, LINNET_ADD, LINNET_SUBTRACT, &a) || !can_read(a.constant) ||
      !can_read(node_value(a.weighted, 2)))
    return NULL;
  double sign = made_by_binary(n->outputs[0], LINNET_ADD) ? 1 : -1;
  float *numbers = NULL;
  value *bias = emit_bias(b, a.channels, &numbers);
  for (int64_t c = 0; numbers && c < a.channels; c++)
    numbers[c] = (float)(channel_number(node_value(a.weighted, 2), c) +
                         sign * channel_number(a.constant, c));
  return remake_weighted(b, a.weighted, node_value(a.weighted, 0), node_value(a.weighted, 1), bias);
}

/* The distance, in elements, from one output channel's weights to the next one's. */
static int64_t channel_stride(const node *n) {
  const tensor_info *weights = node_input(n, 1);
  if (n->op != &op_matmul)
    return info_product(weights, 1, weights->rank);
  return ((const linnet_matmul *)n->descriptor)->transpose_b ? weights->dims[weights->rank - 1] : 1;
}

static value *emit_scaled_weights(builder *b, const adjustment *a, const float *factors) {
  const value *old = node_value(a->weighted, 1);
  void *data = NULL;
  value *scaled = emit_blank(b, &old->info, &data);
  const float *from = value_data(old);
  float *to = data;
  int64_t stride = channel_stride(a->weighted), count = info_elements(&old->info);
  for (int64_t i = 0; to && i < count;)
    for (int64_t c = 0; c < a->channels; c++)
      for (int64_t end = i + stride; i < end; i++)
        to[i] = from[i] * factors[c];
  return scaled;
}

/* Weights that another node shares stay as they are, since each copy would cost memory. */
static value *absorb_scale(builder *b, node *n) {
  adjustment a;
  if (!read_adjustment(n, LINNET_MULTIPLY, LINNET_DIVIDE, &a))
    return NULL;
  value *weights = unshared(node_value(a.weighted, 1));
  const value *old_bias = node_value(a.weighted, 2);
  if (!weights || weights->info.dtype != LINNET_FLOAT32 || !value_data(weights) ||
      !can_read(a.constant) || !can_read(old_bias))
    return NULL;
  bool divides = made_by_binary(n->outputs[0], LINNET_DIVIDE);
  float *factors = builder_allocate(b, a.channels, sizeof *factors);
  for (int64_t c = 0; factors && c < a.channels; c++) {
    double number = channel_number(a.constant, c);
    factors[c] = (float)(divides ? 1 / number : number);
    if (!isfinite(factors[c]))
      return NULL;
  }
  if (!factors)
    return NULL;
  float *numbers = NULL;
  value *bias = old_bias ? emit_bias(b, a.channels, &numbers) : NULL;
  for (int64_t c = 0; numbers && c < a.channels; c++)
    numbers[c] = (float)(channel_number(old_bias, c) * factors[c]);
  weights = emit_scaled_weights(b, &a, factors);
  return remake_weighted(b, a.weighted, node_value(a.weighted, 0), weights, bias);
}

static value *negation_as_scale(builder *b, node *n) {
  value *y = argument_of(n->outputs[0], LINNET_NEGATE);
  return weighted_producer(y) ? emit_scaled(b, y, -1) : NULL;
}

const rule bias_rules[] = {
    {&op_binary, absorb_offset},
    {0},
};

const rule weight_rules[] = {
    {&op_binary, absorb_scale},
    {&op_unary, negation_as_scale},
    {0},
};
