#include "ops/ops.h"

#include <string.h>

static const op *const ops[LINNET_OP_COUNT] = {
    [LINNET_OP_UNARY] = &op_unary,
    [LINNET_OP_BINARY] = &op_binary,
    [LINNET_OP_SELECT] = &op_select,
    [LINNET_OP_CAST] = &op_cast,
    [LINNET_OP_REINTERPRET] = &op_reinterpret,
    [LINNET_OP_CONVOLUTION] = &op_convolution,
    [LINNET_OP_TRANSPOSED_CONVOLUTION] = &op_transposed_convolution,
    [LINNET_OP_MATMUL] = &op_matmul,
    [LINNET_OP_POOL] = &op_pool,
    [LINNET_OP_REDUCE] = &op_reduce,
    [LINNET_OP_CUMULATE] = &op_cumulate,
    [LINNET_OP_SOFTMAX] = &op_softmax,
    [LINNET_OP_NORMALIZE] = &op_normalize,
    [LINNET_OP_ATTENTION] = &op_attention,
    [LINNET_OP_RECURRENT] = &op_recurrent,
    [LINNET_OP_RESIZE] = &op_resize,
    [LINNET_OP_PAD] = &op_pad,
    [LINNET_OP_PREPARE_IMAGE] = &op_prepare_image,
    [LINNET_OP_RESHAPE] = &op_reshape,
    [LINNET_OP_SQUEEZE] = &op_squeeze,
    [LINNET_OP_UNSQUEEZE] = &op_unsqueeze,
    [LINNET_OP_TRANSPOSE] = &op_transpose,
    [LINNET_OP_SLICE] = &op_slice,
    [LINNET_OP_BROADCAST] = &op_broadcast,
    [LINNET_OP_TILE] = &op_tile,
    [LINNET_OP_CONCAT] = &op_concat,
    [LINNET_OP_GATHER] = &op_gather,
    [LINNET_OP_SCATTER] = &op_scatter,
    [LINNET_OP_SHAPE] = &op_shape,
    [LINNET_OP_IOTA] = &op_iota,
    [LINNET_OP_TOP_K] = &op_top_k,
    [LINNET_OP_NONZERO] = &op_nonzero,
    [LINNET_OP_UNIQUE] = &op_unique,
    [LINNET_OP_SUPPRESS] = &op_suppress,
    [LINNET_OP_DFT] = &op_dft,
    [LINNET_OP_GRID_SAMPLE] = &op_grid_sample,
    [LINNET_OP_IF] = &op_if,
    [LINNET_OP_LOOP] = &op_loop,
    [LINNET_OP_BLOCK_MATMUL] = &op_block_matmul,
    [LINNET_OP_DYNAMIC_QUANTIZE] = &op_dynamic_quantize,
    [LINNET_OP_BISECT] = &op_bisect,
};

const op *op_from_id(linnet_op id) { return (unsigned)id < LINNET_OP_COUNT ? ops[id] : NULL; }

linnet_op op_id(const op *o) {
  int id = 0;
  while (id < LINNET_OP_COUNT && ops[id] != o)
    id++;
  return (linnet_op)id;
}

const op *op_from_name(const char *name) {
  for (int id = 0; id < LINNET_OP_COUNT; id++)
    if (strcmp(ops[id]->name, name) == 0)
      return ops[id];
  return NULL;
}

static int64_t largest_output(const node *n) {
  int64_t largest = 0;
  for (int i = 0; i < n->output_count; i++)
    largest = max_i64(largest, info_elements(node_output(n, i)));
  return largest;
}

size_t op_scratch_size(const node *n) {
  return n->op->scratch_size && largest_output(n) > 0 ? n->op->scratch_size(n) : 0;
}

linnet_status op_evaluate(const evaluation *e) {
  const node *n = e->node;
  if (largest_output(n) == 0)
    return LINNET_OK;
  if (n->op->eval)
    return n->op->eval(e);
  tensor view = {.info = e->outputs[0].info};
  int64_t offset = 0;
  if (!n->op->view || !n->op->view(n, &e->inputs[0], &view, &offset))
    return node_error(e->err, n, "this operator has no reference evaluation");
  view.data = tensor_at(&e->inputs[0], offset);
  tensor_copy(&view, &e->outputs[0]);
  return LINNET_OK;
}

double op_work(const node *n) {
  int64_t largest = largest_output(n);
  if (n->op->most_work)
    return n->op->most_work(n);
  if (n->op->multiplies) {
    double multiplies = n->op->multiplies(n);
    return multiplies > 0 ? multiplies : (double)largest;
  }
  for (int i = 0; i < n->input_count; i++)
    if (node_value(n, i))
      largest = max_i64(largest, info_elements(node_input(n, i)));
  return (double)largest;
}
