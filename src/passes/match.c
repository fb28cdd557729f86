#include "passes/match.h"

#include <math.h>

enum { LONGEST_AFFINE_CHAIN = 4 };

bool is_real(const value *v) {
  return v && (v->info.dtype == LINNET_FLOAT32 || v->info.dtype == LINNET_FLOAT64) &&
         !info_is_quantized(&v->info);
}

bool is_per_axis(const value *v) { return v && info_is_per_axis(&v->info); }

bool same_static_shape(const value *a, const value *b) {
  return info_is_static(&a->info) && info_same_shape(&a->info, &b->info);
}

bool broadcasts_into(const value *operand, const value *x) {
  const tensor_info *small = &operand->info, *large = &x->info;
  if (small->rank == 0)
    return true;
  if (small->rank < 0 || small->rank > large->rank)
    return false;
  for (int back = 1; back <= small->rank; back++) {
    int64_t size = small->dims[small->rank - back];
    if (size != 1 && (size < 0 || size != large->dims[large->rank - back]))
      return false;
  }
  return true;
}

bool is_channel_constant(const value *v, const value *x) {
  return v && v->constant && broadcasts_into(v, x) &&
         (v->info.rank == 0 || info_product(&v->info, 0, v->info.rank - 1) == 1);
}

linnet_list static_dims(const tensor_info *info) {
  linnet_list dims = {.count = info->rank};
  for (int axis = 0; axis < dims.count; axis++)
    dims.items[axis] = info->dims[axis];
  return dims;
}

int place_of_axis(const tensor_info *from, int axis, const tensor_info *to) {
  int64_t size = from->dims[axis], inner = info_product(from, axis + 1, from->rank);
  for (int place = to->rank - 1; place >= 0 && size > 0 && inner > 0; place--)
    if (to->dims[place] == size && info_product(to, place + 1, to->rank) == inner)
      return place;
  return -1;
}

linnet_list list_of_axes(unsigned mask) {
  linnet_list list = {0};
  for (int axis = 0; axis < MAX_RANK; axis++)
    if (mask_has(mask, axis))
      list.items[list.count++] = axis;
  return list;
}

value *unshared(value *v) { return v && value_only_user(v) ? v : NULL; }

/* A descriptor's axes are checked only once the operands' ranks are known. */
static bool is_checked(const node *n) {
  for (int i = 0; i < n->input_count && !is_elementwise(n); i++)
    if (node_input(n, i) && node_input(n, i)->rank < 0)
      return false;
  return true;
}

node *made_by(const value *v, const op *o) {
  node *n = value_made_by(v, o);
  return n && n->binding_count == 0 && n->output_count == 1 && n->input_count <= MOST_OPERANDS &&
                 is_checked(n)
             ? n
             : NULL;
}

value *argument_of(const value *v, linnet_unary_function function) {
  const node *n = made_by(v, &op_unary);
  bool found = n && ((const linnet_unary *)n->descriptor)->function == function;
  return found && is_real(v) && info_same_type(&v->info, node_input(n, 0)) ? node_value(n, 0)
                                                                           : NULL;
}

node *made_by_binary(const value *v, linnet_binary_function function) {
  node *n = made_by(v, &op_binary);
  bool found = n && ((const linnet_binary *)n->descriptor)->function == function;
  return found && is_real(v) && info_same_type(&v->info, node_input(n, 0)) &&
                 (function == LINNET_POWER || info_same_type(&v->info, node_input(n, 1)))
             ? n
             : NULL;
}

value *dequantized_from(const value *v) {
  value *source = operand_of(made_by(v, &op_cast), 0);
  return source && info_is_quantized(&source->info) && v->info.dtype == LINNET_FLOAT32 ? source
                                                                                       : NULL;
}

const node *weighted_producer(value *v) {
  const op *const weighted[] = {&op_convolution, &op_transposed_convolution, &op_matmul};
  for (int i = 0; i < COUNT_OF(weighted); i++) {
    const node *n = made_by(v, weighted[i]);
    /* With a vector for its weights, a product's last axis is no channel. */
    if (n && unshared(v) && v->info.dtype == LINNET_FLOAT32 && node_input(n, 1)->rank >= 2)
      return n;
  }
  return NULL;
}

int concat_axis(const node *concat) {
  return axis_index(((const linnet_axis *)concat->descriptor)->axis, node_output(concat, 0)->rank);
}

const node *uniform_concat(const value *v) {
  const node *n = made_by(v, &op_concat);
  if (!n || is_per_axis(v))
    return NULL;
  for (int i = 0; i < n->input_count; i++)
    if (!info_same_type(node_input(n, i), &v->info))
      return NULL;
  return n;
}

bool is_float_pointwise(const node *n) {
  const linnet_convolution *conv = n->descriptor;
  const tensor_info *filter = node_input(n, 1);
  for (int axis = 0; axis < filter->rank - 2; axis++)
    if (filter->dims[axis + 1] != 1 || conv->stride[axis] > 1 || conv->before[axis] ||
        conv->after[axis])
      return false;
  return conv->quantize_input == LINNET_QUANTIZE_NEVER && is_real(node_value(n, 0)) &&
         info_same_type(node_input(n, 0), node_output(n, 0)) && info_is_static(node_output(n, 0));
}

bool is_elementwise(const node *n) {
  return n->op == &op_unary || n->op == &op_binary || n->op == &op_select || n->op == &op_cast ||
         n->op == &op_reinterpret;
}

bool is_reshaping(const node *n) {
  return n && (n->op == &op_reshape || n->op == &op_squeeze || n->op == &op_unsqueeze);
}

bool read_lattice(const node *slice, lattice *l) {
  const tensor_info *in = node_input(slice, 0), *out = node_output(slice, 0);
  if (!info_is_static(in) || info_elements(out) <= 0 || info_is_per_axis(in))
    return false;
  const tensor whole = tensor_dense(in, NULL);
  tensor part = {.info = *out};
  int64_t offset = 0;
  slice->op->view(slice, &whole, &part, &offset);
  for (int axis = 0; axis < in->rank; axis++) {
    l->start[axis] = offset / whole.strides[axis] % in->dims[axis];
    l->step[axis] = part.strides[axis] / whole.strides[axis];
    l->count[axis] = out->dims[axis];
    if (l->step[axis] <= 0)
      return false;
  }
  return true;
}

bool nearly(double a, double b) { return fabs(a - b) <= 3e-7 * fabs(b); }

bool scalar_operand(const node *n, int side, double *number) {
  const value *scalar = node_value(n, side);
  return scalar->constant && broadcasts_into(scalar, node_value(n, 1 - side)) &&
         value_is_scalar(scalar, number);
}

affine affine_step(value *v) {
  const affine none = {v, 1, 0};
  const node *n = made_by(v, &op_binary);
  value *negated = argument_of(v, LINNET_NEGATE);
  if (!n)
    return negated ? (affine){negated, -1, 0} : none;
  linnet_binary_function function = ((const linnet_binary *)n->descriptor)->function;
  double number = 0;
  int side = scalar_operand(n, 1, &number) ? 1 : 0;
  if (!made_by_binary(v, function) || !scalar_operand(n, side, &number) || !isfinite(number))
    return none;
  value *x = node_value(n, 1 - side);
  switch (function) {
  case LINNET_ADD: return (affine){x, 1, number};
  case LINNET_SUBTRACT: return side == 1 ? (affine){x, 1, -number} : (affine){x, -1, number};
  case LINNET_MULTIPLY: return (affine){x, number, 0};
  case LINNET_DIVIDE: return side == 1 && number != 0 ? (affine){x, 1 / number, 0} : none;
  default: return none;
  }
}

affine affine_chain(value *v) {
  affine whole = {v, 1, 0};
  for (int i = 0; i < LONGEST_AFFINE_CHAIN && unshared(whole.x); i++) {
    affine step = affine_step(whole.x);
    whole = (affine){step.x, whole.scale * step.scale, whole.offset + whole.scale * step.offset};
  }
  return whole;
}

value *emit_scaled(builder *b, value *x, double scale) {
  bool is_one = x->info.dtype == LINNET_FLOAT32 ? (float)scale == 1 : scale == 1;
  return is_one ? x : emit_binary_scalar(b, LINNET_MULTIPLY, x, scale);
}

value *clamped_from(const value *v, double *low, double *high) {
  const node *n = made_by(v, &op_unary);
  const linnet_unary *unary = n ? n->descriptor : NULL;
  if (!n || (unary->function != LINNET_RELU && unary->function != LINNET_CLAMP))
    return NULL;
  *low = unary->function == LINNET_RELU ? 0 : unary->alpha;
  *high = unary->function == LINNET_RELU ? INFINITY : unary->beta;
  return *low <= *high && info_same_type(&v->info, node_input(n, 0)) ? node_value(n, 0) : NULL;
}
