/* Reductions, running sums and the softmax family. */

#include <math.h>

#include "formats/onnx/operators.h"

typedef struct reduction {
  linnet_reduce descriptor;
  value *axes;
} reduction;

static reduction read_reduction(call *c) {
  return (reduction){.descriptor = {.keep_dims = attribute_int(c, "keepdims", 1),
                                    .empty_is_none = attribute_int(c, "noop_with_empty_axes", 0)},
                     .axes = call_integers(c, "axes", 1)};
}

static value *reduce_by(builder *b, reduction r, linnet_reduce_function function, value *x) {
  r.descriptor.function = function;
  return emit(b, &(recipe){&op_reduce, &r.descriptor, INPUTS(x), .bindings = {{"axes", r.axes}}});
}

static value *lower_reduce(builder *b, call *c) {
  return reduce_by(b, read_reduction(c), c->parameter, call_input(c, 0));
}

/* In a type that can hold a root or a logarithm, and that squares do not soon overflow. */
static value *real_input(builder *b, call *c) {
  value *x = call_input(c, 0);
  return dtype_is_float(x->info.dtype) ? widened(b, x) : emit_cast(b, x, LINNET_FLOAT64);
}

static value *like_input(builder *b, call *c, value *y) {
  return emit_cast(b, y, call_input(c, 0)->info.dtype);
}

static value *sum_of(builder *b, call *c, value *terms) {
  return reduce_by(b, read_reduction(c), LINNET_REDUCE_SUM, terms);
}

static value *lower_sum_of(builder *b, call *c) {
  return like_input(b, c, sum_of(b, c, emit_unary(b, c->parameter, widened(b, call_input(c, 0)))));
}

static value *lower_l2(builder *b, call *c) {
  value *squares = sum_of(b, c, emit_unary(b, LINNET_SQUARE, real_input(b, c)));
  return like_input(b, c, emit_unary(b, LINNET_SQRT, squares));
}

static value *lower_log_sum(builder *b, call *c) {
  return like_input(b, c, emit_unary(b, LINNET_LOG, sum_of(b, c, real_input(b, c))));
}

static value *lower_log_sum_exp(builder *b, call *c) {
  reduction r = read_reduction(c), keeping = r;
  keeping.descriptor.keep_dims = true;
  value *x = real_input(b, c);
  /* Taking out the largest prevents overflow, but an infinite one would turn the rest into NaN. */
  value *peak = reduce_by(b, keeping, LINNET_REDUCE_MAX, x);
  value *is_finite = emit_binary_scalar(b, LINNET_LESS, emit_unary(b, LINNET_ABS, peak), INFINITY);
  peak = emit_select(b, is_finite, peak, scalar_like(b, x, 0));
  value *sum = reduce_by(b, r, LINNET_REDUCE_SUM, emit_unary(b, LINNET_EXP, minus(b, x, peak)));
  value *y = plus(b, emit_unary(b, LINNET_LOG, sum), reduce_by(b, r, LINNET_REDUCE_SUM, peak));
  return like_input(b, c, y);
}

static value *lower_arg(builder *b, call *c) {
  linnet_reduce reduce = {.function = c->parameter,
                          .axes = {1, {attribute_int(c, "axis", 0)}},
                          .keep_dims = attribute_int(c, "keepdims", 1),
                          .last_index = attribute_int(c, "select_last_index", 0)};
  return emit(b, &(recipe){&op_reduce, &reduce, INPUTS(call_input(c, 0))});
}

static value *lower_cumulate(builder *b, call *c) {
  linnet_cumulate cumulate = {.product = c->parameter == LINNET_REDUCE_PRODUCT,
                              .exclusive = attribute_int(c, "exclusive", 0),
                              .reverse = attribute_int(c, "reverse", 0)};
  return emit(b, &(recipe){&op_cumulate, &cumulate, INPUTS(call_input(c, 0)),
                           .bindings = {{"axis", call_input(c, 1)}}});
}

/* Before opset 13 the softmax family covers all the axes from `axis` on. */
static bool covers_several(call *c, const value *x, int64_t axis, int64_t opset) {
  if (opset >= 13 || axis == -1)
    return false;
  return x->info.rank < 0 || call_axis(c, axis, x->info.rank) != x->info.rank - 1;
}

value *onnx_softmax(call *c, value *x, int64_t axis, int64_t opset, bool log) {
  builder *b = c->b;
  if (covers_several(c, x, axis, opset))
    return emit_reshape_to(b, onnx_softmax(c, flattened(b, x, axis), -1, opset, log),
                           emit_shape(b, x));
  return emit(b, &(recipe){&op_softmax, &(linnet_softmax){.axis = axis, .log = log}, INPUTS(x)});
}

static int64_t softmax_axis(call *c) { return attribute_int(c, "axis", c->opset < 13 ? 1 : -1); }

static value *lower_softmax(builder *b, call *c) {
  (void)b;
  return onnx_softmax(c, call_input(c, 0), softmax_axis(c), c->opset, c->parameter);
}

static value *hardmax(builder *b, value *x, int64_t axis) {
  double cells;
  /* One more cell, which never wins a tie, lets an empty axis have a winner too. */
  value *size = shifted(b, emit_dim(b, x, axis), 1);
  bool may_be_empty = !value_is_scalar(size, &cells) || cells == 1;
  value *longer = may_be_empty ? fitted(b, x, emit_integer(b, axis), size, -INFINITY) : x;
  value *winner = emit_reduce(b, LINNET_REDUCE_ARGMAX, longer, LIST(axis), true);
  value *wins = emit_binary(b, LINNET_EQUAL, positions_along(b, x, axis), winner);
  return emit_cast(b, wins, x->info.dtype);
}

static value *lower_hardmax(builder *b, call *c) {
  value *x = call_input(c, 0);
  int64_t axis = softmax_axis(c);
  if (covers_several(c, x, axis, c->opset))
    return emit_reshape_to(b, hardmax(b, flattened(b, x, axis), -1), emit_shape(b, x));
  return hardmax(b, x, axis);
}

const onnx_operator onnx_reduce_operators[] = {
    {"ArgMax", lower_arg, LINNET_REDUCE_ARGMAX},
    {"ArgMin", lower_arg, LINNET_REDUCE_ARGMIN},
    {"CumProd", lower_cumulate, LINNET_REDUCE_PRODUCT},
    {"CumSum", lower_cumulate, LINNET_REDUCE_SUM},
    {"Hardmax", lower_hardmax},
    {"LogSoftmax", lower_softmax, true},
    {"ReduceL1", lower_sum_of, LINNET_ABS},
    {"ReduceL2", lower_l2},
    {"ReduceLogSum", lower_log_sum},
    {"ReduceLogSumExp", lower_log_sum_exp},
    {"ReduceMax", lower_reduce, LINNET_REDUCE_MAX},
    {"ReduceMean", lower_reduce, LINNET_REDUCE_MEAN},
    {"ReduceMin", lower_reduce, LINNET_REDUCE_MIN},
    {"ReduceProd", lower_reduce, LINNET_REDUCE_PRODUCT},
    {"ReduceSum", lower_reduce, LINNET_REDUCE_SUM},
    {"ReduceSumSquare", lower_sum_of, LINNET_SQUARE},
    {"Softmax", lower_softmax, false},
    {0},
};
