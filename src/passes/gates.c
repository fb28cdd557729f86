/* A gate is a scale for each channel that the model computes as it runs, as squeeze-and-excite
   blocks do. It takes in the arithmetic that follows it, and moves from a convolution's input onto
   the weights where those are far fewer. */
#include "passes/match.h"

/* The scaled weights must be packed again in each run. */
enum { LEAST_SAVING = 4 };

static bool is_gate_of(const value *gate, const value *x) {
  const tensor_info *info = &gate->info;
  return !gate->constant && info->rank > 0 && info_is_static(info) &&
         info_same_type(info, &x->info) && info->dims[info->rank - 1] == info_elements(info) &&
         broadcasts_into(gate, x);
}

static value *gate_weights(builder *b, node *n) {
  const node *product = made_by_binary(unshared(node_value(n, 0)), LINNET_MULTIPLY);
  value *filter = node_value(n, 1);
  const tensor_info *input = node_input(n, 0);
  if (!product || !is_float_pointwise(n) || !info_same_type(&filter->info, input) ||
      !info_is_static(input) || !info_is_static(&filter->info) ||
      channels_of(filter) != channels_of(node_value(n, 0)) ||
      info_elements(input) / LEAST_SAVING < info_elements(&filter->info))
    return NULL;
  for (int side = 0; side < 2; side++) {
    value *x = node_value(product, side), *gate = node_value(product, 1 - side);
    if (info_same_type(&x->info, input) && is_gate_of(gate, x)) {
      value *gated = emit_binary(b, LINNET_MULTIPLY, filter, gate);
      return remake(b, n, NULL, (value *[]){x, gated, node_value(n, 2)});
    }
  }
  return NULL;
}

/* The gate by which a value is x's multiple, if that is all that reads it. */
static value *gate_between(value *v, const value *x) {
  const node *product = made_by_binary(unshared(v), LINNET_MULTIPLY);
  for (int side = 0; product && side < 2; side++)
    if (node_value(product, side) == x && is_gate_of(node_value(product, 1 - side), x))
      return node_value(product, 1 - side);
  return NULL;
}

/* (x * gate) * scale = x * (gate * scale) */
static value *scale_gate(builder *b, node *n) {
  int side = node_value(n, 0)->constant != NULL;
  value *scale = node_value(n, 1 - side), *gated = node_value(n, side);
  for (int i = 0; i < 2 && scale->constant && made_by_binary(n->outputs[0], LINNET_MULTIPLY); i++) {
    value *x = operand_of(gated->producer, i), *gate = gate_between(gated, x);
    if (gate && is_channel_constant(scale, x) &&
        info_elements(&x->info) / LEAST_SAVING >= info_elements(&gate->info))
      return emit_binary(b, LINNET_MULTIPLY, x, emit_binary(b, LINNET_MULTIPLY, gate, scale));
  }
  return NULL;
}

/* x + (x * gate + offset) = x * (gate + 1) + offset, as in global response normalization */
static value *add_to_gate(builder *b, node *n) {
  for (int side = 0; side < 2 && made_by_binary(n->outputs[0], LINNET_ADD); side++) {
    value *x = node_value(n, side), *term = node_value(n, 1 - side), *offset = NULL;
    const node *sum = made_by_binary(unshared(term), LINNET_ADD);
    if (sum) {
      int place = node_value(sum, 0)->constant != NULL;
      term = node_value(sum, place);
      offset = node_value(sum, 1 - place);
    }
    value *gate = gate_between(term, x);
    if (!gate)
      continue;
    value *y = emit_binary(b, LINNET_MULTIPLY, x, emit_binary_scalar(b, LINNET_ADD, gate, 1));
    return offset ? emit_binary(b, LINNET_ADD, y, offset) : y;
  }
  return NULL;
}

const rule gating_rules[] = {
    {&op_binary, scale_gate},
    {&op_binary, add_to_gate},
    {0},
};

const rule gate_rules[] = {
    {&op_convolution, gate_weights},
    {0},
};
