/* Rewrites of tensors whose channels are computed in parts and then joined. */
#include "passes/match.h"

/* Narrower groups and smaller images gain nothing from Winograd's algorithm. */
enum { WIDE_GROUP = 32, FEWEST_PIXELS = 14 * 14 };

/* How many nodes may lie between one concatenation and the next. */
enum { LONGEST_LAYER = 12 };

static bool joins_weighted_channels(const node *concat) {
  bool joins = concat && concat_axis(concat) == node_output(concat, 0)->rank - 1;
  for (int i = 0; joins && i < concat->input_count; i++)
    joins = weighted_producer(node_value(concat, i)) && channels_of(node_value(concat, i)) > 0;
  return joins;
}

/* A batch norm or an activation moves onto each part, whose producer absorbs it. */
static value *apply_to_parts(builder *b, node *n) {
  int side = n->op == &op_binary && node_value(n, 0)->constant;
  value *whole = node_value(n, side), *other = node_value(n, 1 - side), *parts[MOST_OPERANDS];
  const node *concat = uniform_concat(unshared(whole));
  if (!joins_weighted_channels(concat) || !info_same_type(&whole->info, node_output(n, 0)) ||
      (other && (!is_real(other) || !is_channel_constant(other, whole))))
    return NULL;
  int64_t first = 0;
  for (int i = 0; i < concat->input_count; i++) {
    value *operands[2];
    int64_t end = first + channels_of(node_value(concat, i));
    bool varies = other && info_elements(&other->info) > 1;
    operands[side] = node_value(concat, i);
    operands[1 - side] = varies ? emit_slice(b, other, -1, first, end) : other;
    parts[i] = remake(b, n, NULL, operands);
    first = end;
  }
  return emit_concat(b, parts, concat->input_count, -1);
}

static bool is_small(const tensor_info *image) {
  const int64_t *dims = image->dims;
  return dims[1] >= 0 && dims[2] >= 0 && (double)dims[1] * (double)dims[2] < FEWEST_PIXELS;
}

/* Wide groups of a 3x3 convolution become one each, so that they can take faster algorithms. */
static value *split_groups(builder *b, node *n) {
  const linnet_convolution *conv = n->descriptor;
  value *x = node_value(n, 0), *filter = node_value(n, 1), *bias = node_value(n, 2);
  const tensor_info *weights = &filter->info;
  if (!is_real(x) || !is_real(filter) || !is_real(n->outputs[0]) || conv->quantize_input ||
      (bias && !is_real(bias)) || !filter->constant || !unshared(filter) || x->info.rank != 4 ||
      weights->rank != 4 || weights->dims[1] != 3 || weights->dims[2] != 3 || conv->stride[0] > 1 ||
      conv->stride[1] > 1)
    return NULL;
  int64_t inputs = channels_of(filter), groups = inputs < WIDE_GROUP ? 0 : channels_of(x) / inputs;
  if (groups < 2 || groups > MOST_OPERANDS || weights->dims[0] < groups * WIDE_GROUP ||
      is_small(&x->info))
    return NULL;
  int64_t outputs = weights->dims[0] / groups;
  value *parts[MOST_OPERANDS];
  for (int64_t g = 0; g < groups; g++) {
    value *operands[] = {emit_slice(b, x, -1, g * inputs, (g + 1) * inputs),
                         emit_slice(b, filter, 0, g * outputs, (g + 1) * outputs),
                         bias ? emit_slice(b, bias, 0, g * outputs, (g + 1) * outputs) : NULL};
    parts[g] = remake(b, n, NULL, operands);
  }
  return emit_concat(b, parts, (int)groups, -1);
}

/* Whether a value joins a concatenation's first `count` parts, one at a time. */
static bool joins_first_parts(const value *v, const node *concat, int count) {
  for (; count > 1; count--) {
    const node *pair = uniform_concat(v);
    if (!pair || pair->input_count != 2 || concat_axis(pair) != concat_axis(concat) ||
        node_value(pair, 1) != node_value(concat, count - 1))
      return false;
    v = node_value(pair, 0);
  }
  return v == node_value(concat, 0);
}

/* Each layer of a DenseNet joins all earlier results again. If it appends to the concatenation that
   it was computed from instead, they are all views of the last one. */
static value *extend_earlier_concat(builder *b, node *n) {
  if (n->input_count < 3 || !uniform_concat(n->outputs[0]))
    return NULL;
  value *last = node_value(n, n->input_count - 1), *earlier = last;
  for (int i = 0; i < LONGEST_LAYER && earlier && earlier->producer; i++) {
    earlier = node_value(earlier->producer, 0);
    if (joins_first_parts(earlier, n, n->input_count - 1))
      return emit_concat(b, (value *[]){earlier, last}, 2, concat_axis(n));
  }
  return NULL;
}

const rule part_rules[] = {
    {&op_unary, apply_to_parts},
    {&op_binary, apply_to_parts},
    {&op_convolution, split_groups},
    {&op_concat, extend_earlier_concat},
    {0},
};
