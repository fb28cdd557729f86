/* Scaled dot-product attention. A query that may see no key at all gives zeros. */
#include "ops/functions.h"
#include "ops/normalize.h"
#include "ops/weighted.h"

static const field attention_fields[] = {
    FIELD(linnet_attention, scale, FIELD_SCALAR),
    FIELD(linnet_attention, causal, FIELD_BOOL),
    FIELD(linnet_attention, fill, FIELD_SCALAR),
};

enum { QUERY, KEY, VALUE, MASK, HIDDEN };

typedef struct attention_sizes {
  int64_t batch, heads, groups, queries, keys, depth, value_depth;
} attention_sizes;

static attention_sizes sizes_of(const node *n) {
  const int64_t *q = node_input(n, QUERY)->dims;
  const int64_t *k = node_input(n, KEY)->dims;
  return (attention_sizes){q[0], q[1], k[1], q[2], k[2], q[3], node_input(n, VALUE)->dims[3]};
}

static linnet_status attention_type(const node *n, tensor_info *out, linnet_error *err) {
  if (node_value(n, MASK) && info_is_exact(node_input(n, MASK)))
    return node_error(err, n, "the mask is added to the scores, so it cannot be plain %s",
                      linnet_dtype_name(node_input(n, MASK)->dtype));
  if (node_value(n, HIDDEN) && node_input(n, HIDDEN)->dtype != LINNET_BOOL)
    return node_error(err, n, "the hidden scores are marked with bools, not %s",
                      linnet_dtype_name(node_input(n, HIDDEN)->dtype));
  return real_type(n, out, err);
}

static linnet_status attention_shape(const node *n, tensor_info *out, linnet_error *err) {
  for (int input = QUERY; input <= VALUE; input++)
    if (node_input(n, input)->rank != 4)
      return node_error(err, n, "input %d must be [batch, heads, length, depth], not %s", input,
                        info_phrase(node_input(n, input)).chars);
  attention_sizes s = sizes_of(n);
  TRY(shape_expect(n, KEY, "keys", SHAPE(s.batch, s.groups, s.keys, s.depth), err));
  TRY(shape_expect(n, VALUE, "values", SHAPE(s.batch, s.groups, s.keys, s.value_depth), err));
  for (int input = MASK; input <= HIDDEN; input++)
    TRY(shape_expect_broadcast(n, input, "mask", SHAPE(s.batch, s.heads, s.queries, s.keys), err));
  if (s.heads > 0 && s.groups >= 0 && (s.groups == 0 || s.heads % s.groups != 0))
    return node_error(err, n, "%" PRId64 " query heads cannot share %" PRId64 " key heads", s.heads,
                      s.groups);
  shape_copy(out, SHAPE(s.batch, s.heads, s.queries, s.value_depth));
  return LINNET_OK;
}

static void attention_partial_shape(const node *n, tensor_info *out) {
  (void)n;
  shape_of_rank(out, 4);
}

static size_t attention_scratch_size(const node *n) {
  attention_sizes s = sizes_of(n);
  return scratch_bytes((s.keys + 1) * (s.depth + s.value_depth) + 2 * s.keys);
}

static double attention_multiplies(const node *n) {
  attention_sizes s = sizes_of(n);
  return (double)(s.batch * s.heads * s.queries) * (double)(s.keys * (s.depth + s.value_depth));
}

/* One head's keys, its values transposed, and room for one query. */
typedef struct attention_head {
  double *keys, *values, *query, *scores, *mask, *result;
} attention_head;

static bool are_all_masked(const double *scores, int64_t count) {
  while (count > 0 && scores[count - 1] == -INFINITY)
    count--;
  return count == 0;
}

/* `row` counts the queries of all batches and heads. */
static void attend(const evaluation *e, const attention_sizes *s, const attention_head *h,
                   int64_t row) {
  const linnet_attention *attention = e->node->descriptor;
  double scale = attention->scale != 0 ? attention->scale : 1 / sqrt((double)max_i64(s->depth, 1));
  int64_t seen = s->keys;
  if (attention->causal)
    seen = max_i64(row % s->queries + 1 + s->keys - s->queries, 0);
  line_read(line_from(&e->inputs[QUERY], row * s->depth), s->depth, h->query);
  for (int64_t key = 0; key < seen; key++)
    h->scores[key] = scale * dot(h->query, h->keys + key * s->depth, s->depth);
  grouping rows = grouping_of(SHAPE(s->batch, s->heads, s->queries, s->keys), 1U << 3);
  if (optional_input(e, HIDDEN)) {
    group_read(&rows, row, &e->inputs[HIDDEN], h->mask);
    for (int64_t key = 0; key < seen; key++)
      h->scores[key] = h->mask[key] != 0 ? attention->fill : h->scores[key];
  }
  if (optional_input(e, MASK)) {
    group_read(&rows, row, &e->inputs[MASK], h->mask);
    binary_reals(LINNET_ADD, h->scores, h->mask, seen);
  }
  if (are_all_masked(h->scores, seen))
    seen = 0;
  softmax_reals(h->scores, seen, false);
  for (int64_t i = 0; i < s->value_depth; i++)
    h->result[i] = dot(h->scores, h->values + i * s->keys, seen);
  line_write(line_from(e->outputs, row * s->value_depth), s->value_depth, h->result);
}

static linnet_status attention_eval(const evaluation *e) {
  attention_sizes s = sizes_of(e->node);
  void *scratch = e->scratch;
  attention_head h;
  h.keys = scratch_take(&scratch, s.keys * s.depth);
  h.values = scratch_take(&scratch, s.keys * s.value_depth);
  h.query = scratch_take(&scratch, s.depth);
  h.scores = scratch_take(&scratch, s.keys);
  h.mask = scratch_take(&scratch, s.keys);
  h.result = scratch;
  for (int64_t head = 0; head < s.batch * s.heads; head++) {
    int64_t first_key = head / (s.heads / s.groups) * s.keys;
    line_read(line_from(&e->inputs[KEY], first_key * s.depth), s.keys * s.depth, h.keys);
    for (int64_t i = 0; i < s.value_depth; i++)
      line_read((line){&e->inputs[VALUE], first_key * s.value_depth + i, s.value_depth}, s.keys,
                h.values + i * s.keys);
    double work = (double)(s.keys * (s.depth + s.value_depth));
    for (int64_t query = 0; query < s.queries && watch_allows(e->watch, work); query++)
      attend(e, &s, &h, head * s.queries + query);
  }
  return LINNET_OK;
}

const op op_attention = {
    .name = "attention",
    .fields = FIELDS(linnet_attention, attention_fields),
    .required_inputs = 3,
    .optional_inputs = 2,
    .converts = true,
    .type = attention_type,
    .shape = attention_shape,
    .partial_shape = attention_partial_shape,
    .scratch_size = attention_scratch_size,
    .multiplies = attention_multiplies,
    .eval = attention_eval,
};
