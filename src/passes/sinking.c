/* Moves transposes and reshapes past elementwise nodes, which brings those next to the convolution
   or the product that can absorb them. Neither kind of node becomes more numerous. */
#include "passes/match.h"
#include "passes/permutation.h"

/* The one operand that is not constant, if the node alone reads it and keeps its shape. */
static int lone_operand(const node *n) {
  int found = -1;
  if (!is_elementwise(n) || is_per_axis(n->outputs[0]))
    return -1;
  for (int i = 0; i < n->input_count; i++)
    if (!node_value(n, i)->constant) {
      if (found >= 0 || !unshared(node_value(n, i)))
        return -1;
      found = i;
    }
  for (int i = 0; i < n->input_count && found >= 0; i++)
    if (is_per_axis(node_value(n, i)) ||
        (i != found && !broadcasts_into(node_value(n, i), node_value(n, found))))
      return -1;
  return found;
}

static value *sink_transpose(builder *b, node *n) {
  int operand = lone_operand(n);
  linnet_list order;
  if (operand < 0 || !transposed_from(node_value(n, operand), &order) || !reorderable_rank(n))
    return NULL;
  return emit_in_order(b, n, inverse_order(order));
}

static bool only_gains_batch(const tensor_info *from, const tensor_info *to) {
  bool same = info_is_static(from) && to->rank == from->rank + 1 && to->dims[0] == 1;
  for (int axis = 0; same && axis < from->rank; axis++)
    same = from->dims[axis] == to->dims[axis + 1];
  return same;
}

/* A constant that broadcasts into a reshaped tensor, shaped to broadcast into its source. Unless
   the reshape only adds a batch of 1, the constant must vary along one axis, which stays whole. */
static bool shape_for_source(const value *c, const value *reshaped, const value *source,
                             linnet_list *shape) {
  *shape = (linnet_list){0};
  int64_t size = info_elements(&c->info);
  if (size == 1)
    return true;
  if (only_gains_batch(&source->info, &reshaped->info)) {
    for (int axis = c->info.rank > source->info.rank; axis < c->info.rank; axis++)
      list_append(shape, c->info.dims[axis]);
    return true;
  }
  int axis = c->info.rank - 1;
  while (c->info.dims[axis] == 1)
    axis--;
  int place =
      place_of_axis(&reshaped->info, axis + reshaped->info.rank - c->info.rank, &source->info);
  if (c->info.dims[axis] != size || place < 0)
    return false;
  shape->count = source->info.rank - place;
  for (int i = 0; i < shape->count; i++)
    shape->items[i] = i == 0 ? size : 1;
  return true;
}

static value *sink_reshape(builder *b, node *n) {
  int operand = lone_operand(n);
  const value *reshaped = operand < 0 ? NULL : node_value(n, operand);
  if (!reshaped || !is_reshaping(reshaped->producer))
    return NULL;
  value *source = node_value(reshaped->producer, 0), *operands[3] = {0};
  linnet_list shapes[3];
  for (int i = 0; i < n->input_count; i++)
    if (i != operand && !shape_for_source(node_value(n, i), reshaped, source, &shapes[i]))
      return NULL;
  for (int i = 0; i < n->input_count; i++)
    operands[i] = i == operand ? source : emit_reshape(b, node_value(n, i), shapes[i]);
  value *y = remake(b, n, NULL, operands);
  return remake_as(b, reshaped->producer, &y, NULL);
}

const rule sinking_rules[] = {
    {NULL, sink_transpose},
    {NULL, sink_reshape},
    {0},
};
