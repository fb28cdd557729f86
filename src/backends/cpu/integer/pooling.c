/* Also the reductions of quantized tensors along adjacent axes, as [outer, length, inner]. */
#include "backends/cpu/integer/pooling.h"

#include "backends/cpu/integer/coding.h"
#include "backends/cpu/lines.h"

bool pooling_accepts(const node *n, double taps) {
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  int bits = dtype_bits(x->dtype);
  if (!info_is_activation(x) || taps > 1 << (31 - bits))
    return false;
  if (n->op == &op_reduce &&
      ((const linnet_reduce *)n->descriptor)->function >= LINNET_REDUCE_ARGMIN)
    return y->dtype == LINNET_INT64 && info_is_exact(y);
  return info_is_quantized(x) && info_is_quantized(y) && info_is_activation(y) &&
         dtype_bits(y->dtype) == bits;
}

pool_function *pooling_choose(const cpu_isa *isa, const node *n, pool_result result, bool least,
                              quantized_pooling *pooling) {
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  int32_t all_bits = (1 << dtype_bits(x->dtype)) - 1, shift = (int32_t)-dtype_lowest(x->dtype);
  int32_t reversal = least ? all_bits : 0;
  double scale = quantization_scale(&x->quantization, 0);
  *pooling = (quantized_pooling){result,
                                 linnet_dtype_size(x->dtype),
                                 shift ^ reversal,
                                 (x->quantization.zero_point + shift) ^ reversal,
                                 least ? -scale : scale,
                                 y->quantization.scale,
                                 (float)y->quantization.zero_point,
                                 (float)dtype_lowest(y->dtype),
                                 (float)dtype_highest(y->dtype)};
  bool only_picks = result == POOL_RESULT_GREATEST && pooling->size == 1 && info_same_type(x, y);
  return only_picks ? isa->quantized_pool->pick_bytes : isa->quantized_pool->across;
}

typedef struct {
  pool_function *kernel;
  quantized_pooling pooling;
  int64_t length, inner;
  double divisor;
  bool has_pixels; /* a run of the input is its last axis */
} reduction;

static linnet_status run(const step *s, const tile *t) {
  const reduction *r = s->state;
  bool along = r->inner == 1;
  int64_t stride = r->has_pixels ? tensor_pixel_stride(t->inputs) : along ? r->length : r->inner;
  int64_t outer_stride = along ? stride : r->length * stride;
  r->kernel(
      &(pool_job){.input = tensor_at(t->inputs, t->rows.begin * outer_stride + t->channels.begin),
                  .steps = {outer_stride, {0, 0, along ? 1 : stride}},
                  .taps = {1, 1, (size_t)r->length},
                  .pixels = (size_t)range_size(t->rows),
                  .channels = (size_t)range_size(t->channels),
                  .output = tensor_at(t->outputs, t->rows.begin * r->inner + t->channels.begin),
                  .output_step = r->inner,
                  .quantized = &r->pooling,
                  .divisor = r->divisor});
  return LINNET_OK;
}

static bool accepts(const node *n) {
  const tensor_info *x = node_input(n, 0);
  range axes = next_masked_run(x, reduce_mask(n), 0);
  return ((const linnet_reduce *)n->descriptor)->function != LINNET_REDUCE_PRODUCT &&
         info_elements(x) > 0 &&
         range_size(next_masked_run(x, reduce_mask(n), (int)axes.end)) == 0 &&
         pooling_accepts(n, (double)info_product(x, (int)axes.begin, (int)axes.end));
}

static linnet_status add_step(compiler *c, reduction r, value *input, value *output) {
  const tensor_info *x = &input->info;
  r.has_pixels = x->rank >= 2 && x->dims[x->rank - 1] == (r.inner == 1 ? r.length : r.inner);
  const reduction *kept = arena_copy(c->arena, &r, sizeof r);
  if (!kept)
    return budget_exhausted(c->arena->budget, c->err);
  return compiler_add_step(
      c, &(step){"integer reduce", kept, run,
                 READS({input, r.has_pixels ? LAYOUT_PIXELS : LAYOUT_DENSE}),
                 WRITES({output, LAYOUT_DENSE}), .rows = info_elements(x) / (r.length * r.inner),
                 .channels = r.inner, .channel_grain = r.inner > 1 ? MEMORY_ALIGNMENT : 0,
                 .seconds = 3e-11 * (double)info_elements(x)});
}

static linnet_status add_steps_by_rows(compiler *c, reduction whole, node *n) {
  const int64_t *dims = node_input(n, 0)->dims;
  value *parts;
  TRY(compiler_temporary(c, &(tensor_info){LINNET_INT32, 4, {dims[0], dims[1], 1, dims[3]}},
                         &parts));
  reduction row = whole;
  row.length = dims[2];
  row.pooling.result = POOL_RESULT_PART;
  TRY(add_step(c, row, node_value(n, 0), parts));
  whole.kernel = cpu_kernels(c)->quantized_pool->add_parts;
  whole.length = dims[1];
  whole.pooling.flip = whole.pooling.zero_point = 0;
  return add_step(c, whole, parts, n->outputs[0]);
}

static linnet_status compile(compiler *c, node *n) {
  const linnet_reduce *reduce = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  range axes = next_masked_run(x, reduce_mask(n), 0);
  reduction r = {.length = info_product(x, (int)axes.begin, (int)axes.end),
                 .inner = info_product(x, (int)axes.end, x->rank)};
  r.divisor = reduce->function == LINNET_REDUCE_MEAN ? (double)r.length : 1;
  pool_result result = reduce->function >= LINNET_REDUCE_ARGMIN ? POOL_RESULT_INDEX
                       : reduce->function >= LINNET_REDUCE_MIN  ? POOL_RESULT_GREATEST
                                                                : POOL_RESULT_SUM;
  bool least = reduce->function == LINNET_REDUCE_MIN || reduce->function == LINNET_REDUCE_ARGMIN;
  r.kernel = pooling_choose(cpu_kernels(c), n, result, least, &r.pooling);
  r.pooling.last_index = reduce->last_index;
  if (r.inner == 1)
    r.kernel = cpu_kernels(c)->quantized_pool->along;
  if (result == POOL_RESULT_SUM && is_reduced_by_rows(x, axes))
    return add_steps_by_rows(c, r, n);
  return add_step(c, r, node_value(n, 0), n->outputs[0]);
}

const cpu_rule integer_reduce_rules[] = {{&op_reduce, accepts, compile}, {0}};
