/* Fused attention. A row is one query of one head. A block of them goes through both products and
   the softmax while its scores are in the cache. */
#include <math.h>

#include "backends/cpu/elementwise/sweep.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/lines.h"
#include "backends/cpu/products/product.h"
#include "ops/ops.h"

enum { QUERY, KEY, VALUE, MASK, HIDDEN };
enum { BLOCK_QUERIES = 48, ENOUGH_HEADS = 4, FLOAT_BYTES = sizeof(float) };

/* The scratch holds the packed keys, the packed values, a block's scores, and one row of marks
   for those that are hidden. */
typedef struct attention_state {
  const cpu_isa *isa;
  product scoring, mixing;
  int64_t heads, queries, keys;
  int64_t sharing; /* heads for each one of keys and values */
  size_t values_offset, scores_offset, marks_offset;
  ptrdiff_t score_step;
  float scale, fill;
  bool causal;
} attention_state;

/* Of one of [batch, head, query], where the operand may broadcast. */
static int64_t offset_of_row(const tensor *t, int64_t batch, int64_t head, int64_t query) {
  return batch * broadcast_stride(t, 4, 0) + head * broadcast_stride(t, 4, 1) +
         query * broadcast_stride(t, 4, 2);
}

static float *row_of(const tensor *t, int64_t batch, int64_t head, int64_t query) {
  return (float *)t->data + offset_of_row(t, batch, head, query);
}

/* The keys take the scale, as there are fewer of their elements than there are scores. */
static void pack_head(const attention_state *a, const tile *t, int64_t batch, int64_t shared_head) {
  const tensor *k = &t->inputs[KEY], *v = &t->inputs[VALUE];
  float *scratch = t->scratch, scale = a->scale;
  product_pack(&a->scoring, scratch,
               (matrix_weights){row_of(k, batch, shared_head, 0), k->strides[2], k->strides[3]});
  product_pack(&a->mixing, scratch + a->values_offset,
               (matrix_weights){row_of(v, batch, shared_head, 0), v->strides[3], v->strides[2]});
  plane keys = {(char *)scratch, .column_step = FLOAT_BYTES}, factor = {(char *)&scale};
  a->isa->elementwise->binary[CARRIER_FLOAT32][LINNET_MULTIPLY](
      &(elementwise_job){&keys, {&keys, &factor}, .rows = 1, .columns = a->values_offset});
}

static void hide_later_keys(const attention_state *a, float *scores, range queries) {
  for (int64_t query = queries.begin; query < queries.end; query++, scores += a->score_step)
    for (int64_t key = max_i64(query + a->keys - a->queries + 1, 0); key < a->keys; key++)
      scores[key] = -INFINITY;
}

/* The mask comes after the fill, so here it cannot be left to the product's finish. */
static void fill_hidden(const attention_state *a, const tile *t, int64_t batch, int64_t head,
                        int64_t query, float *row) {
  const tensor *hidden = &t->inputs[HIDDEN], *mask = &t->inputs[MASK];
  const elementwise_kernels *kernels = a->isa->elementwise;
  size_t keys = (size_t)a->keys;
  float number = a->fill;
  plane bools = {(char *)hidden->data + offset_of_row(hidden, batch, head, query),
                 .column_step = broadcast_stride(hidden, 4, 3)};
  plane marks = {(char *)((float *)t->scratch + a->marks_offset), .column_step = FLOAT_BYTES};
  plane scores = {(char *)row, .column_step = FLOAT_BYTES}, fill = {(char *)&number};
  kernels->widen[LINNET_BOOL](&(elementwise_job){&marks, {&bools}, 1, keys});
  kernels->select[CARRIER_FLOAT32](&(elementwise_job){&scores, {&marks, &fill, &scores}, 1, keys});
  if (mask->data) {
    plane terms = {(char *)row_of(mask, batch, head, query), .column_step = FLOAT_BYTES};
    kernels->binary[CARRIER_FLOAT32][LINNET_ADD](
        &(elementwise_job){&scores, {&scores, &terms}, 1, keys});
  }
}

/* The softmax's division comes last, when there are fewer numbers to divide. */
static void attend(const attention_state *a, const tile *t, int64_t batch, int64_t head,
                   range queries) {
  const tensor *q = &t->inputs[QUERY], *mask = &t->inputs[MASK];
  float *scratch = t->scratch, *scores = scratch + a->scores_offset, sums[BLOCK_QUERIES];
  size_t count = (size_t)range_size(queries);

  matrix_rows rows =
      product_rows(&a->scoring, row_of(q, batch, head, queries.begin), count, q->strides[2]);
  float_finish finish = finish_plainly(scores, a->score_step);
  bool has_hidden = t->inputs[HIDDEN].data != NULL;
  if (mask->data && !has_hidden) {
    finish.residual = row_of(mask, batch, head, queries.begin);
    finish.residual_step = broadcast_stride(mask, 4, 2);
    for (int64_t i = 0; finish.residual_step && i < range_size(queries); i++)
      for (int64_t key = 0; key < a->keys; key += LINE_FLOATS)
        __builtin_prefetch(finish.residual + i * finish.residual_step + key, 0, 2);
  }
  product_run_columns(&a->scoring, scratch, &rows, &finish, 0, a->scoring.columns);
  for (int64_t i = 0; has_hidden && i < range_size(queries); i++)
    fill_hidden(a, t, batch, head, queries.begin + i, scores + i * a->score_step);
  if (a->causal)
    hide_later_keys(a, scores, queries);
  a->isa->lines->run(&(line_job){LINE_SOFTMAX, true, scores, scores, count, (size_t)a->keys,
                                 a->score_step, a->score_step, .factor = 1, .sums = sums});

  rows = product_rows(&a->mixing, scores, count, a->score_step);
  finish = finish_plainly(row_of(t->outputs, batch, head, queries.begin), t->outputs->strides[2]);
  product_run_columns(&a->mixing, scratch + a->values_offset, &rows, &finish, 0, a->mixing.columns);
  plane results = {(char *)finish.output, finish.output_step * FLOAT_BYTES, FLOAT_BYTES};
  plane divisors = {(char *)sums, .row_step = FLOAT_BYTES};
  a->isa->elementwise->binary[CARRIER_FLOAT32][LINNET_DIVIDE](
      &(elementwise_job){&results, {&results, &divisors}, count, a->mixing.columns});
}

static linnet_status attention_run(const step *s, const tile *t) {
  const attention_state *a = s->state;
  int64_t packed = -1;
  for (int64_t row = t->rows.begin; row < t->rows.end;) {
    int64_t any_head = row / a->queries, first = row % a->queries;
    int64_t batch = any_head / a->heads, head = any_head % a->heads;
    if (any_head / a->sharing != packed)
      pack_head(a, t, batch, head / a->sharing);
    packed = any_head / a->sharing;
    int64_t count = min_i64(min_i64(a->queries - first, t->rows.end - row), BLOCK_QUERIES);
    attend(a, t, batch, head, (range){first, first + count});
    row += count;
  }
  return LINNET_OK;
}

static bool attention_accepts(const node *n) {
  const tensor_info *mask = node_input(n, MASK), *k = node_input(n, KEY);
  bool hides_all_keys = ((const linnet_attention *)n->descriptor)->causal &&
                        k->dims[2] < node_input(n, QUERY)->dims[2];
  node reals = *n;
  reals.input_count = (int)min_i64(n->input_count, HIDDEN);
  return node_is_float32(&reals) && !hides_all_keys &&
         (!mask || (mask->rank > 0 && mask->dims[mask->rank - 1] == k->dims[2]));
}

static linnet_status attention_compile(compiler *c, node *n) {
  const linnet_attention *attention = n->descriptor;
  const int64_t *q = node_input(n, QUERY)->dims, *v = node_input(n, VALUE)->dims;
  const cpu_isa *isa = cpu_kernels(c);
  attention_state *a;
  TRY_NEW(a, c->arena, 1, c->err);
  *a = (attention_state){.isa = isa,
                         .scoring = product_choose(isa, 1, (size_t)q[3], (size_t)v[2]),
                         .mixing = product_choose(isa, 1, (size_t)v[2], (size_t)v[3]),
                         .heads = q[1],
                         .queries = q[2],
                         .keys = v[2],
                         .sharing = q[1] / v[1],
                         .score_step = odd_cache_lines(v[2]),
                         .scale =
                             (float)(attention->scale ? attention->scale : 1 / sqrt((double)q[3])),
                         .fill = (float)attention->fill,
                         .causal = attention->causal};
  a->values_offset = product_packed_size(&a->scoring);
  a->scores_offset = a->values_offset + product_packed_size(&a->mixing);
  a->marks_offset = a->scores_offset + (size_t)(min_i64(a->queries, BLOCK_QUERIES) * a->score_step);

  step s = {"attention", a, attention_run,
            READS({node_value(n, QUERY), LAYOUT_LINES}, {node_value(n, KEY), LAYOUT_ANY},
                  {node_value(n, VALUE), LAYOUT_ANY}, {node_value(n, MASK), LAYOUT_LINES},
                  {node_value(n, HIDDEN), LAYOUT_LINES}),
            WRITES({n->outputs[0], LAYOUT_LINES})};
  s.scratch_size = (a->marks_offset + (size_t)a->keys) * sizeof(float);
  s.rows = q[0] * q[1] * q[2];
  s.row_grain = q[0] * q[1] >= ENOUGH_HEADS ? a->queries : 2 * BLOCK_QUERIES;
  s.multiplies = (double)s.rows * (double)v[2] * (double)(q[3] + v[3]);
  return compiler_add_step(c, &s);
}

const cpu_rule fused_attention_rules[] = {{&op_attention, attention_accepts, attention_compile},
                                          {0}};
