/* The operator table, and what is done with any operator. */
#ifndef LINNET_OPS_OPS_H
#define LINNET_OPS_OPS_H

#include "graph/graph.h"

extern const op op_unary, op_binary, op_select, op_cast, op_reinterpret, op_dynamic_quantize;
extern const op op_convolution, op_transposed_convolution, op_matmul, op_block_matmul;
extern const op op_pool, op_reduce, op_cumulate, op_softmax, op_normalize;
extern const op op_attention, op_recurrent;
extern const op op_resize, op_pad, op_prepare_image;
extern const op op_reshape, op_squeeze, op_unsqueeze, op_transpose, op_slice, op_broadcast;
extern const op op_tile, op_concat, op_gather, op_scatter, op_shape, op_iota;
extern const op op_top_k, op_nonzero, op_unique, op_bisect, op_suppress, op_dft, op_grid_sample;
extern const op op_if, op_loop;

/* NULL if there is none. */
const op *op_from_id(linnet_op id);
const op *op_from_name(const char *name);
linnet_op op_id(const op *o); /* LINNET_OP_COUNT if it is not in the table */

/* The reference evaluation of a node whose shapes are static. Control flow has none. */
size_t op_scratch_size(const node *n);
linnet_status op_evaluate(const evaluation *e);

/* The multiplies of a static node, or else its largest element count. */
double op_work(const node *n);

/* Whether a static node only renames its input's bytes, as a reshape does. */
static inline bool op_keeps_order(const node *n) {
  if (!n->op->view || info_bytes(node_input(n, 0)) != info_bytes(node_output(n, 0)))
    return false;
  tensor in = tensor_dense(node_input(n, 0), NULL);
  tensor out = {.info = *node_output(n, 0)};
  int64_t offset = 0;
  return n->op->view(n, &in, &out, &offset) && offset == 0 && tensor_is_dense(&out);
}

/* Copies between two views of one shape and element size. */
void tensor_copy(const tensor *from, const tensor *to);

#endif
