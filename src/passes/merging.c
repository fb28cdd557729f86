/* Merges a dense layer, which is a 1x1 convolution or a product with one matrix, with the linear
   node before it. The new weights are nodes too: loading folds them, but where the shapes come
   later each run computes them. So they must be cheap beside what they save. */
#include "passes/match.h"

/* The multiplies saved for each that is spent on weights, and the inputs for each weight. */
enum { LEAST_REPAYMENT = 16, INPUTS_PER_WEIGHT = 4 };

static bool is_dense_layer(const node *n) {
  if (!n || (n->op != &op_convolution && n->op != &op_matmul))
    return false;
  const value *y = n->outputs[0];
  for (int i = 0; i < n->input_count; i++) {
    const value *v = node_value(n, i);
    if (v && (!is_real(v) || !info_same_type(&v->info, &y->info) || info_elements(&v->info) <= 0))
      return false;
  }
  if (n->op == &op_convolution)
    return is_float_pointwise(n) && channels_of(node_value(n, 1)) == channels_of(node_value(n, 0));
  const linnet_matmul *matmul = n->descriptor;
  return !matmul->quantize_input && !matmul->transpose_a && node_input(n, 0)->rank >= 2 &&
         node_input(n, 1)->rank == 2;
}

/* Whether the weights are [inputs, outputs]. Any others have a row for each output. */
static bool has_columns(const node *n) {
  return n->op == &op_matmul && !((const linnet_matmul *)n->descriptor)->transpose_b;
}

static value *emit_rows(builder *b, const node *n) {
  value *weights = node_value(n, 1);
  return has_columns(n) ? emit_transpose(b, weights, LIST(1, 0))
                        : emit_reshape(b, weights, LIST(weights->info.dims[0], -1));
}

/* What a dense layer makes of one vector, which may be NULL for zeros. */
static value *emit_response(builder *b, const node *n, value *vector) {
  value *bias = node_value(n, 2);
  return vector ? emit_matmul(b, emit_reshape(b, vector, LIST(-1)), emit_rows(b, n), true, bias)
                : bias;
}

static value *merge_layers(builder *b, node *n) {
  const node *first = weighted_producer(node_value(n, 0));
  if (!is_dense_layer(first) || !is_dense_layer(n))
    return NULL;
  double middle = (double)channels_of(first->outputs[0]);
  double outputs = (double)channels_of(n->outputs[0]);
  double depth = (double)info_elements(node_input(first, 1)) / middle;
  double pixels = (double)info_elements(node_output(n, 0)) / outputs;
  double apart = middle * (depth + outputs), saving = apart - depth * outputs;
  if (saving < apart / 4 || pixels * saving < LEAST_REPAYMENT * depth * middle * outputs)
    return NULL;

  value *weights = emit_matmul(b, emit_rows(b, n), emit_rows(b, first), false, NULL);
  linnet_list shape = static_dims(node_input(first, 1));
  shape.items[0] = channels_of(n->outputs[0]);
  weights =
      has_columns(first) ? emit_transpose(b, weights, LIST(1, 0)) : emit_reshape(b, weights, shape);
  value *bias = emit_response(b, n, node_value(first, 2));
  return remake_weighted(b, first, node_value(first, 0), weights, bias);
}

/* If a dense layer alone reads a function with a constant for each channel, its other operand. */
static value *adjusted_input(const node *layer, linnet_binary_function function,
                             value **constant_operand) {
  value *v = node_value(layer, 0);
  if (!is_dense_layer(layer) ||
      info_elements(&v->info) / INPUTS_PER_WEIGHT < info_elements(node_input(layer, 1)))
    return NULL;
  const node *n = made_by_binary(unshared(v), function);
  for (int side = 0; n && side < 2; side++) {
    value *x = node_value(n, side);
    *constant_operand = node_value(n, 1 - side);
    if (is_channel_constant(*constant_operand, x) &&
        info_elements(&(*constant_operand)->info) == channels_of(v))
      return x;
  }
  return NULL;
}

/* As in a batch norm before the layer. An offset is taken only from a product, which is rounded at
   its own size already: from an exact input it may cancel digits that the sum would lose. */
static value *absorb_input_offset(builder *b, node *n) {
  value *offset = NULL;
  value *x = adjusted_input(n, LINNET_ADD, &offset);
  if (!made_by_binary(x, LINNET_MULTIPLY))
    return NULL;
  return remake_weighted(b, n, x, node_value(n, 1), emit_response(b, n, offset));
}

static value *absorb_input_scale(builder *b, node *n) {
  value *scale = NULL, *weights = unshared(node_value(n, 1));
  value *x = adjusted_input(n, LINNET_MULTIPLY, &scale);
  if (!x || !weights)
    return NULL;
  scale = emit_reshape(b, scale, has_columns(n) ? LIST(-1, 1) : LIST(-1));
  weights = emit_binary(b, LINNET_MULTIPLY, weights, scale);
  return remake_weighted(b, n, x, weights, node_value(n, 2));
}

static value *merge_with_input(builder *b, node *n) {
  value *merged = merge_layers(b, n);
  merged = merged ? merged : absorb_input_offset(b, n);
  return merged ? merged : absorb_input_scale(b, n);
}

const rule merging_rules[] = {
    {&op_convolution, merge_with_input},
    {&op_matmul, merge_with_input},
    {0},
};
