/* Spells out convolutions, pools, matrix products and attention. */
#include "formats/armnn/writer.h"
#include "ops/window.h"

/* Types */

/* Arm NN has a scale for each output channel only without zero points. */
static bool are_integer_weights(const value *weights) {
  const linnet_quantization *q = &weights->info.quantization;
  bool is_symmetric = weights->info.dtype == LINNET_INT8 && q->axis == 0;
  for (int64_t i = 0; i < q->count; i++)
    is_symmetric &= quantization_zero_point(q, i) == 0;
  return weights->constant && (q->count ? is_symmetric : info_is_quantized_bytes(&weights->info));
}

static bool has_weighted_types(const node *n) {
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  const value *bias = node_value(n, 2);
  if (dtype_is_float(x->dtype))
    return has_one_real_type(n);
  return info_is_quantized_bytes(x) && info_is_quantized_bytes(y) && x->dtype == y->dtype &&
         are_integer_weights(node_value(n, 1)) && (!bias || bias->constant);
}

/* A plain integer bias counts in units of the sum, and must first become real. */
static value *weighted_in_float(builder *b, const node *n) {
  value *bias = node_value(n, 2);
  if (!bias || !info_is_exact(&bias->info) || !is_narrow_integer(node_input(n, 0)) ||
      info_is_exact(node_output(n, 0)))
    return spell_in_float(b, n);
  void *units;
  value *unit =
      emit_blank(b, &(tensor_info){LINNET_FLOAT32, 1, {info_elements(&bias->info)}}, &units);
  for (int64_t i = 0; units && i < unit->info.dims[0]; i++)
    ((float *)units)[i] = quantization_scale(&node_input(n, 0)->quantization, 0) *
                          quantization_scale(&node_input(n, 1)->quantization, i);
  value *operands[] = {emit_cast(b, node_value(n, 0), LINNET_FLOAT32), node_value(n, 1),
                       times(b, emit_cast(b, bias, LINNET_FLOAT32), unit)};
  recipe r = recipe_like(n, operands);
  return emit(b, &r);
}

/* Windows */

/* A line is an image that is one cell wide, whose further fields are zero and so the defaults. */
static value *line_as_image(builder *b, const node *n, const void *descriptor) {
  value *operands[] = {emit_unsqueeze(b, node_value(n, 0), LIST(2)),
                       node_value(n, 1) ? emit_unsqueeze(b, node_value(n, 1), LIST(2)) : NULL,
                       node_value(n, 2)};
  recipe r = recipe_like(n, operands);
  r.descriptor = descriptor;
  return emit(b, &r);
}

value *slice_evenly(builder *b, value *x, int axis, int64_t part, int64_t count) {
  int64_t size = x ? x->info.dims[axis] / count : 0;
  return x ? emit_slice(b, x, axis, part * size, (part + 1) * size) : NULL;
}

static value *group_by_group(builder *b, const node *n, int64_t groups) {
  int last = node_input(n, 0)->rank - 1;
  value **parts = builder_allocate(b, groups, sizeof(value *));
  for (int64_t group = 0; parts && group < groups; group++) {
    value *operands[] = {slice_evenly(b, node_value(n, 0), last, group, groups),
                         slice_evenly(b, node_value(n, 1), 0, group, groups),
                         slice_evenly(b, node_value(n, 2), 0, group, groups)};
    recipe r = recipe_like(n, operands);
    parts[group] = emit(b, &r);
  }
  return emit_concat(b, parts, (int)groups, last);
}

value *spell_convolution(builder *b, const node *n) {
  const value *filter = node_value(n, 1);
  int rank = filter->info.rank;
  if (rank < IMAGE_RANK)
    return line_as_image(b, n, n->descriptor);
  if (!has_weighted_types(n) || (rank > IMAGE_RANK && info_is_per_axis(&filter->info)))
    return weighted_in_float(b, n);
  int64_t groups = convolution_groups(n);
  bool is_depthwise = rank == IMAGE_RANK && filter->info.dims[3] == 1 && filter->constant;
  if (groups > 1 && !is_depthwise)
    return group_by_group(b, n, groups);
  if (rank > IMAGE_RANK && !filter->constant)
    return CANNOT(b, "a filter of three axes must be constant");
  return NULL;
}

/* Zeros in the filter stand in for dilation, and for an output that is grown at either end. */
static value *with_plain_filter(builder *b, const node *n, const window *w) {
  linnet_transposed_convolution plain = {0};
  linnet_pad border = {0};
  value *filter = node_value(n, 1);
  for (int i = 0; i < 2; i++) {
    const window_axis *axis = &w->axes[WINDOW_HEIGHT + i];
    tensor_info shape = filter->info;
    shape.dims[1 + i] *= axis->dilation;
    linnet_pad gaps = {0};
    gaps.after[2 + i] = axis->dilation - 1;
    filter = emit(b, &(recipe){&op_pad, &gaps, INPUTS(emit_unsqueeze(b, filter, LIST(2 + i)))});
    filter = with_shape(b, filter, &shape);
    plain.stride[i] = axis->stride;
    plain.before[i] = max_i64(axis->before, 0);
    plain.after[i] = max_i64(axis->after, 0);
    border.before[1 + i] = plain.before[i] - axis->before;
    border.after[1 + i] = plain.after[i] - axis->after - gaps.after[2 + i];
  }
  filter = emit(b, &(recipe){&op_pad, &border, INPUTS(filter)});
  return emit(b, &(recipe){n->op, &plain, INPUTS(node_value(n, 0), filter, node_value(n, 2)),
                           .type = node_output(n, 0)});
}

value *spell_transposed_convolution(builder *b, const node *n) {
  const value *filter = node_value(n, 1), *bias = node_value(n, 2);
  if (filter->info.rank > IMAGE_RANK || !filter->constant || (bias && !bias->constant))
    return CANNOT(b, "Arm NN has it only for images, with constant weights");
  if (filter->info.rank < IMAGE_RANK)
    return line_as_image(b, n, n->descriptor);
  window w = window_of(n);
  bool is_plain = true;
  for (int i = WINDOW_HEIGHT; i <= WINDOW_WIDTH; i++)
    is_plain &= w.axes[i].dilation == 1 && w.axes[i].before >= 0 && w.axes[i].after >= 0;
  if (!has_weighted_types(n) || (!is_plain && info_is_per_axis(&filter->info)))
    return weighted_in_float(b, n);
  if (convolution_groups(n) > 1)
    return group_by_group(b, n, convolution_groups(n));
  if (!is_plain)
    return with_plain_filter(b, n, &w);

  /* Release 20.08 infers the wrong depth for a batch of several images. */
  int64_t batch = node_input(n, 0)->dims[0];
  value **images = batch > 1 ? builder_allocate(b, batch, sizeof(value *)) : NULL;
  for (int64_t i = 0; images && i < batch; i++) {
    value *operands[] = {emit_slice(b, node_value(n, 0), 0, i, i + 1), node_value(n, 1),
                         node_value(n, 2)};
    recipe r = recipe_like(n, operands);
    images[i] = emit(b, &r);
  }
  return images ? emit_concat(b, images, (int)batch, 0) : NULL;
}

value *spell_pool(builder *b, const node *n) {
  linnet_pool pool = *(const linnet_pool *)n->descriptor;
  window w = window_of(n);
  if (n->output_count > 1 && n->outputs[1]->uses)
    return CANNOT(b, "Arm NN does not say where a maximum is");
  for (const window_axis *axis = w.axes; axis != w.axes + LINNET_MAX_SPATIAL; axis++) {
    if (axis->dilation > 1 && axis->size > 1)
      return CANNOT(b, "Arm NN has no dilated pool");
    int64_t last = window_cell(axis, axis->output - 1, 0);
    if (axis->before >= axis->size || last >= axis->input)
      return CANNOT(b, "a window lies wholly in the padding");
    if (pool.function == LINNET_POOL_SUM && last + axis->size > axis->input + axis->after)
      return CANNOT(b, "a sum's window overhangs the padding");
  }
  if (!has_one_real_type(n))
    return spell_in_float(b, n);
  if (w.rank == 1) {
    pool.size[1] = 1;
    return line_as_image(b, n, &pool);
  }
  if (pool.function != LINNET_POOL_SUM)
    return NULL;
  pool.function = LINNET_POOL_AVERAGE;
  pool.count_padding = true;
  value *x = emit_cast(b, node_value(n, 0), LINNET_FLOAT32);
  return scaled(b, emit(b, &(recipe){&op_pool, &pool, INPUTS(x)}), (double)window_taps(&w));
}

/* Matrix products */

static value *swap_last_axes(builder *b, value *x) {
  linnet_list axes = {x->info.rank, {0, 1, 2, 3, 4, 5, 6, 7}};
  if (axes.count < 2)
    return x;
  axes.items[axes.count - 2] = axes.count - 1;
  axes.items[axes.count - 1] = axes.count - 2;
  return emit_transpose(b, x, axes);
}

/* FullyConnected has rows, and constant weights of [N, K] with one scale and the rows' type. */
static value *spell_dense(builder *b, const node *n) {
  const linnet_matmul *matmul = n->descriptor;
  value *x = node_value(n, 0), *weights = node_value(n, 1), *bias = node_value(n, 2);
  const tensor_info *type = node_output(n, 0);
  if (x->info.rank != 2 || matmul->transpose_a || !matmul->transpose_b) {
    weights = matmul->transpose_b ? weights : swap_last_axes(b, weights);
    x = matmul->transpose_a ? swap_last_axes(b, x) : x;
    x = emit_reshape(b, x, LIST(-1, weights->info.dims[1]));
    return emit(b, &(recipe){&op_matmul, &(linnet_matmul){.transpose_b = true},
                             INPUTS(x, weights, bias), .type = type});
  }
  if (!has_weighted_types(n))
    return weighted_in_float(b, n);
  if (weights->info.dtype == x->info.dtype && !info_is_per_axis(&weights->info))
    return NULL;
  return emit(b, &(recipe){&op_convolution, .type = type,
                           INPUTS(emit_unsqueeze(b, x, LIST(1, 2)),
                                  emit_unsqueeze(b, weights, LIST(1, 2)), bias)});
}

value *spell_matmul(builder *b, const node *n) {
  linnet_matmul matmul = *(const linnet_matmul *)n->descriptor;
  value *x = node_value(n, 0), *y = node_value(n, 1), *bias = node_value(n, 2);
  if (y->constant && y->info.rank == 2)
    return spell_dense(b, n);
  if (!has_one_real_type(n) || (bias && !dtype_is_float(x->info.dtype)))
    return weighted_in_float(b, n);
  if (!bias && x->info.rank > 1 && y->info.rank > 1)
    return NULL;
  matmul.transpose_a &= x->info.rank > 1;
  matmul.transpose_b &= y->info.rank > 1;
  x = x->info.rank > 1 ? x : emit_unsqueeze(b, x, LIST(0));
  y = y->info.rank > 1 ? y : emit_unsqueeze(b, y, LIST(1));
  value *product = emit(b, &(recipe){&op_matmul, &matmul, INPUTS(x, y), .type = node_output(n, 0)});
  return plus_optional(b, product, bias);
}

/* Attention */

static value *count_to(builder *b, int64_t count) { return emit_iota(b, emit_integer(b, count)); }

static value *for_each_head(builder *b, value *shared, int64_t heads) {
  int64_t sharing = heads / shared->info.dims[1];
  value *sources = over(b, count_to(b, heads), emit_integer(b, sharing));
  return sharing > 1 ? emit_gather(b, shared, sources, 1) : shared;
}

value *spell_attention(builder *b, const node *n) {
  const linnet_attention *attention = n->descriptor;
  value *q = node_value(n, 0), *k = node_value(n, 1), *mask = node_value(n, 3);
  value *hidden = node_value(n, 4);
  node reals = *n;
  reals.input_count = (int)min_i64(n->input_count, 4);
  if (!has_one_real_type(&reals) || q->info.dtype != LINNET_FLOAT32)
    return hidden ? CANNOT(b, "with hidden scores it must be in float32") : spell_in_float(b, n);
  int64_t heads = q->info.dims[1], queries = q->info.dims[2], keys = k->info.dims[2];
  double scale = attention->scale != 0 ? attention->scale : 1 / sqrt((double)q->info.dims[3]);
  value *scores = scaled(b, emit_matmul(b, q, for_each_head(b, k, heads), true, NULL), scale);
  if (hidden)
    scores = emit_select(b, hidden, emit_scalar(b, LINNET_FLOAT32, attention->fill), scores);
  scores = plus_optional(b, scores, mask);
  if (attention->causal) {
    value *last_seen = plus(b, count_to(b, queries), emit_integer(b, keys - queries));
    value *is_hidden =
        emit_binary(b, LINNET_GREATER, count_to(b, keys), emit_unsqueeze(b, last_seen, LIST(1)));
    scores = plus(b, scores,
                  emit_select(b, is_hidden, emit_scalar(b, LINNET_FLOAT32, -INFINITY),
                              emit_scalar(b, LINNET_FLOAT32, 0)));
  }
  value *shares =
      attention_shares(b, scores, mask || hidden || (attention->causal && keys < queries));
  return emit_matmul(b, shares, for_each_head(b, node_value(n, 2), heads), false, NULL);
}
