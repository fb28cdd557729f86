/* Recognises softmax(scale * q k' + mask) v. It needs static shapes, to be sure that no operand
   is broadcast, so for most transformers it applies when a plan is made. */
#include <math.h>

#include "passes/match.h"
#include "passes/permutation.h"

enum { LONGEST_CHAIN = 8, MOST_MASKS = 3 };

/* A term that is added to the scores, or a condition that puts `fill` in their place. */
typedef struct mask {
  value *term, *condition;
  bool keeps_where_true;
  double fill;
  const value *scores; /* whose shape it broadcasts to */
} mask;

typedef struct scores {
  const node *product;
  double scale;
  int mask_count;
  mask masks[MOST_MASKS];
} scores;

static bool has_leading_dims_of(const value *v, const value *model) {
  if (!info_is_static(&v->info) || v->info.rank != model->info.rank ||
      v->info.dtype != LINNET_FLOAT32)
    return false;
  for (int axis = 0; axis < v->info.rank - 2; axis++)
    if (v->info.dims[axis] != model->info.dims[axis])
      return false;
  return true;
}

/* Whether a reshape only regroups the batch and the heads. */
static bool keeps_matrices(const value *in, const value *out) {
  const tensor_info *a = &in->info, *b = &out->info;
  return info_is_static(a) && a->rank >= 2 && b->rank >= 2 && a->rank <= 4 &&
         a->dims[a->rank - 1] == b->dims[b->rank - 1] &&
         a->dims[a->rank - 2] == b->dims[b->rank - 2];
}

static value *skip_regrouping(value *v) {
  value *source = operand_of(made_by(unshared(v), &op_reshape), 0);
  return source && keeps_matrices(source, v) ? source : v;
}

static bool read_scores(value *v, scores *s, int depth);

/* The operator selects before it adds, so no mask can lie within a select. */
static bool read_masked(value *inner, mask m, scores *s, int depth) {
  bool is_selected = s->mask_count > 0 && s->masks[s->mask_count - 1].condition;
  if (s->mask_count == MOST_MASKS || is_selected || s->scale != 1 ||
      !same_static_shape(inner, m.scores))
    return false;
  scores attempt = *s;
  attempt.masks[attempt.mask_count++] = m;
  if (!read_scores(inner, &attempt, depth + 1))
    return false;
  *s = attempt;
  return true;
}

static bool read_scores(value *v, scores *s, int depth) {
  v = unshared(skip_regrouping(v));
  if (!v || depth == LONGEST_CHAIN)
    return false;
  affine step = affine_step(v);
  if (step.x != v && step.offset == 0) {
    s->scale *= step.scale;
    return read_scores(step.x, s, depth + 1);
  }
  const node *sum = made_by_binary(v, LINNET_ADD), *choice = made_by(v, &op_select);
  for (int side = 0; side < 2; side++) {
    if (sum && read_masked(node_value(sum, side),
                           (mask){.term = node_value(sum, 1 - side), .scores = v}, s, depth))
      return true;
    double fill = 0;
    if (choice && value_is_scalar(node_value(choice, 2 - side), &fill)) {
      mask m = {NULL, node_value(choice, 0), side == 0, fill, v};
      return read_masked(node_value(choice, 1 + side), m, s, depth);
    }
  }
  s->product = made_by(v, &op_matmul);
  return s->product != NULL;
}

static bool is_plain_product(const node *n, const value *model) {
  const linnet_matmul *matmul = n->descriptor;
  return !matmul->transpose_a && !node_value(n, 2) && matmul->quantize_input == 0 &&
         model->info.rank >= 2 && model->info.rank <= 4 && has_leading_dims_of(model, model) &&
         has_leading_dims_of(node_value(n, 0), model) &&
         has_leading_dims_of(node_value(n, 1), model) && !node_value(n, 1)->constant;
}

/* The masks must agree on how the matrices are grouped, and that grouping is then the one to
   use. */
static const value *grouping_of(const scores *s) {
  for (int i = 1; i < s->mask_count; i++)
    if (!same_static_shape(s->masks[i].scores, s->masks[0].scores))
      return NULL;
  return s->mask_count ? s->masks[0].scores : s->product->outputs[0];
}

static value *emit_mask(builder *b, const scores *s) {
  value *total = NULL;
  for (const mask *m = s->masks; m != s->masks + s->mask_count && m->term; m++)
    total = total ? emit_binary(b, LINNET_ADD, total, m->term) : m->term;
  return total;
}

static value *emit_hidden(builder *b, const mask *m) {
  return m->condition && m->keeps_where_true ? emit_unary(b, LINNET_NOT, m->condition)
                                             : m->condition;
}

/* Takes a constant factor off the queries or the keys, and into `scale`. */
static value *unscaled(value *x, double *scale) {
  affine step = affine_step(x);
  if (step.offset != 0 || !isnormal((float)(*scale * step.scale)))
    return x;
  *scale *= step.scale;
  return step.x;
}

/* [batch, heads, rows, columns]. `scale` is NULL for the values. */
static value *emit_heads(builder *b, value *x, bool transposed, const value *grouping,
                         double *scale) {
  const tensor_info *groups = &grouping->info;
  const int64_t *matrix = x->info.dims + x->info.rank - 2;
  linnet_list shape = LIST(groups->rank == 4 ? groups->dims[0] : 1,
                           groups->rank >= 3 ? groups->dims[groups->rank - 3] : 1,
                           matrix[transposed], matrix[!transposed]);
  if (transposed) {
    linnet_list swap = swap_of_last_two(x->info.rank);
    x = emit_reordered(b, scale ? unscaled(x, scale) : x, swap);
  }
  if (is_reshaping(x->producer))
    x = node_value(x->producer, 0);
  return emit_reshape(b, scale ? unscaled(x, scale) : x, shape);
}

/* PyTorch puts zeros for the NaNs of a row that is wholly masked, as the operator itself does. */
static const node *softmax_of(value *v) {
  const node *guard = made_by(unshared(v), &op_select);
  if (!guard)
    return made_by(unshared(v), &op_softmax);
  const value *weights = node_value(guard, 2);
  const node *test = made_by(unshared(node_value(guard, 0)), &op_unary);
  double fill = 1;
  bool is_guard = operand_of(test, 0) == weights && same_static_shape(weights, v) &&
                  ((const linnet_unary *)test->descriptor)->function == LINNET_IS_NAN &&
                  value_is_scalar(node_value(guard, 1), &fill) && fill == 0;
  FOR_EACH_USE (u, weights)
    if (u->user != guard && u->user != test)
      return NULL;
  return is_guard ? made_by(weights, &op_softmax) : NULL;
}

static value *recognise_attention(builder *b, node *n) {
  const node *weights = softmax_of(skip_regrouping(node_value(n, 0)));
  if (!weights || !is_plain_product(n, n->outputs[0]))
    return NULL;
  const linnet_softmax *softmax = weights->descriptor;
  int rank = node_input(weights, 0)->rank;
  scores s = {.scale = softmax->beta == 0 ? 1 : softmax->beta};
  if (softmax->log || axis_index(softmax->axis, rank) != rank - 1 ||
      !read_scores(node_value(weights, 0), &s, 0) || !isnormal((float)s.scale) ||
      !is_plain_product(s.product, s.product->outputs[0]) || !grouping_of(&s) ||
      info_elements(node_input(s.product, 0)) == 0 || info_elements(node_input(n, 1)) == 0)
    return NULL;

  const linnet_matmul *first = s.product->descriptor, *second = n->descriptor;
  const value *grouping = grouping_of(&s);
  value *q = emit_heads(b, node_value(s.product, 0), false, grouping, &s.scale);
  value *k = emit_heads(b, node_value(s.product, 1), !first->transpose_b, grouping, &s.scale);
  value *v = emit_heads(b, node_value(n, 1), second->transpose_b, grouping, NULL);
  value *bias = emit_mask(b, &s);
  const mask *innermost = &s.masks[max_i64(s.mask_count - 1, 0)];
  linnet_attention attention = {.scale = s.scale, .fill = innermost->fill};
  value *hidden = emit_hidden(b, innermost);
  value *y = emit(b, &(recipe){&op_attention, &attention, INPUTS(q, k, v, bias, hidden)});
  return emit_reshape(b, y, static_dims(node_output(n, 0)));
}

const rule attention_rules[] = {
    {&op_matmul, recognise_attention},
    {0},
};
