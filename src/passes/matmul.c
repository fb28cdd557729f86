/* Lets a matrix product take over the transposes and the reshapes around it. */
#include "passes/match.h"
#include "passes/permutation.h"

static value *absorb_transposes(builder *b, node *n) {
  linnet_matmul matmul = *(const linnet_matmul *)n->descriptor;
  value *operands[] = {node_value(n, 0), node_value(n, 1), node_value(n, 2)};
  bool *flags[] = {&matmul.transpose_a, &matmul.transpose_b};
  for (int side = 0; side < 2 && matmul.quantize_input == LINNET_QUANTIZE_NEVER; side++) {
    linnet_list order;
    value *source = transposed_from(operands[side], &order);
    /* Constant weights are packed once only for rows that lie as they should. */
    if (side == 0 && operands[1]->constant && operands[1]->info.rank == 2)
      continue;
    if (source && order.count >= 2 && same_order(order, swap_of_last_two(order.count))) {
      operands[side] = source;
      *flags[side] = !*flags[side];
      return remake(b, n, &matmul, operands);
    }
  }
  return NULL;
}

/* A product with one matrix does not care how its rows are grouped. Regrouping them before it,
   where an inverse reshape usually stands, leaves the product next to the add that follows it. */
static value *regroup_rows_first(builder *b, node *n) {
  const node *product = made_by(unshared(node_value(n, 0)), &op_matmul);
  const tensor_info *in = node_input(n, 0), *out = node_output(n, 0);
  if (!product || info_elements(out) <= 0 || in->rank < 1 || out->rank < 2)
    return NULL;
  value *x = node_value(product, 0);
  if (((const linnet_matmul *)product->descriptor)->transpose_a || !info_is_static(&x->info) ||
      node_input(product, 1)->rank != 2 || is_per_axis(x) || is_per_axis(n->outputs[0]) ||
      in->dims[in->rank - 1] != out->dims[out->rank - 1])
    return NULL;
  linnet_list shape = static_dims(node_output(n, 0));
  shape.items[shape.count - 1] = x->info.dims[x->info.rank - 1];
  return remake_on(b, product, NULL, emit_reshape(b, x, shape));
}

const rule matmul_rules[] = {
    {&op_matmul, absorb_transposes},
    {&op_reshape, regroup_rows_first},
    {0},
};
