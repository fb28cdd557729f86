/* Operators that slide a window over channels-first data. Transposes put the channels last. */

#include "formats/onnx/operators.h"

/* Copies an attribute with one item for each spatial axis. */
static void read_per_axis(call *c, const char *name, int spatial, int64_t least, int64_t *items) {
  linnet_list list = attribute_list(c, name);
  if (list.count != 0 && list.count != spatial)
    builder_fail(c->b, LINNET_ERROR_MODEL, "%s should have %d items", name, spatial);
  for (int axis = 0; axis < spatial; axis++) {
    items[axis] = list.count ? list.items[axis] : least;
    if (items[axis] < least || items[axis] > INT32_MAX) {
      builder_fail(c->b, LINNET_ERROR_MODEL, "%s holds %" PRId64, name, items[axis]);
      items[axis] = least;
    }
  }
}

static linnet_padding read_padding(call *c, int spatial, int64_t *before, int64_t *after) {
  static const linnet_padding modes[] = {LINNET_PADDING_EXPLICIT, LINNET_PADDING_SAME_UPPER,
                                         LINNET_PADDING_SAME_LOWER, LINNET_PADDING_EXPLICIT};
  int mode =
      attribute_choice(c, "auto_pad", CHOICES("NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"));
  int64_t pads[2 * LINNET_MAX_SPATIAL];
  read_per_axis(c, "pads", 2 * spatial, 0, pads);
  for (int axis = 0; axis < spatial && mode == 0; axis++) {
    before[axis] = pads[axis];
    after[axis] = pads[spatial + axis];
  }
  return modes[mode];
}

linnet_convolution onnx_window(call *c, int spatial) {
  linnet_convolution window = {0};
  read_per_axis(c, "strides", spatial, 1, window.stride);
  read_per_axis(c, "dilations", spatial, 1, window.dilation);
  window.padding = read_padding(c, spatial, window.before, window.after);
  return window;
}

static int checked_spatial(call *c, int64_t count) {
  if (count < 1 || count > LINNET_MAX_SPATIAL)
    builder_fail(c->b, LINNET_ERROR_UNSUPPORTED, "a window of %" PRId64 " axes", count);
  return (int)clamp_i64(count, 1, LINNET_MAX_SPATIAL);
}

/* The number of spatial axes of a filter, which must agree with any kernel_shape. */
static int filter_spatial(call *c, const value *filter) {
  int spatial = checked_spatial(c, call_rank(c, filter, 3) - 2);
  linnet_list kernel = attribute_list(c, "kernel_shape");
  for (int axis = 0; axis < kernel.count; axis++)
    if (kernel.count != spatial ||
        (filter->info.dims[2 + axis] >= 0 && filter->info.dims[2 + axis] != kernel.items[axis]))
      builder_fail(c->b, LINNET_ERROR_MODEL, "kernel_shape does not fit the filter %s",
                   info_phrase(&filter->info).chars);
  return spatial;
}

/* The primitives take any multiple of the filter's depth for groups, so the count is checked here.
   Where the caller chooses it, a reshape checks it at each run. */
static value *with_channels(call *c, value *x, int rank, int axis, int64_t depth, int64_t groups) {
  int64_t channels, given = x->info.rank == rank ? x->info.dims[axis] : LINNET_DYNAMIC;
  if (depth < 0 || !checked_multiply(depth, groups, &channels) || given == channels)
    return x;
  if (given >= 0)
    return builder_fail(c->b, LINNET_ERROR_MODEL, "%s should have %" PRId64 " channels",
                        info_phrase(&x->info).chars, channels);
  linnet_list shape = {rank};
  shape.items[axis] = channels;
  return x->producer ? x : reshaped_keeping(c->b, x, shape);
}

static value *to_last(builder *b, value *x, int rank, bool is_last) {
  return is_last ? x : emit_channels_last(b, x, rank);
}

static value *from_last(builder *b, value *x, int rank, bool stays_last) {
  return stays_last ? x : emit_channels_first(b, x, rank);
}

value *onnx_convolution(call *c, product p) {
  builder *b = c->b;
  int spatial = filter_spatial(c, p.weights), rank = spatial + 2;
  linnet_convolution convolution = onnx_window(c, spatial);
  convolution.quantize_input = p.quantize_input;
  value *x = with_channels(c, p.x, rank, p.channels_last ? rank - 1 : 1, p.weights->info.dims[1],
                           attribute_count(c, "group", 1));
  x = to_last(b, x, rank, p.channels_last);
  value *y =
      emit(b, &(recipe){&op_convolution, &convolution,
                        INPUTS(x, emit_channels_last(b, p.weights, rank), p.bias), .type = p.type});
  return from_last(b, y, rank, p.channels_last);
}

static value *lower_conv(builder *b, call *c) {
  (void)b;
  return onnx_convolution(c, (product){call_input(c, 0), call_input(c, 1), call_optional(c, 2)});
}

static value *lower_fused_conv(builder *b, call *c) {
  value *listed = attribute_floats(c, "activation_params");
  const float *given = value_data(listed);
  int64_t count = given ? min_i64(listed->info.dims[0], 2) : 0;
  double parameters[2] = {0};
  for (int i = 0; i < count; i++)
    parameters[i] = given[i];
  value *y = plus_optional(b, lower_conv(b, c), call_optional(c, 3));
  return onnx_fused_activation(c, y, parameters, count);
}

/* [C, O / groups, spatial...] to [O, spatial..., C / groups] */
static value *transposed_filter(builder *b, value *filter, int rank, int64_t groups) {
  int split = groups > 1;
  linnet_list order = {rank + split};
  for (int axis = split; axis < order.count; axis++)
    order.items[axis] = axis + 1 < order.count ? axis + 1 : split;
  if (!split)
    return emit_transpose(b, filter, order);
  value *grouped =
      emit_reshape_to(b, filter, JOIN(b, emit_list(b, LIST(groups, -1)), dims_from(b, filter, 1)));
  grouped = emit_transpose(b, grouped, order);
  return emit_reshape_to(b, grouped, JOIN(b, emit_integer(b, -1), dims_from(b, grouped, 2)));
}

static void read_output_shape(call *c, int spatial, linnet_transposed_convolution *t) {
  linnet_list shape = attribute_list(c, "output_shape");
  if (shape.count == 0)
    return;
  if (shape.count != spatial && shape.count != spatial + 2) {
    builder_fail(c->b, LINNET_ERROR_MODEL, "output_shape should have %d items", spatial);
    return;
  }
  for (int axis = 0; axis < spatial; axis++) {
    t->size[axis] = shape.items[shape.count - spatial + axis];
    t->before[axis] = t->after[axis] = 0;
  }
  if (t->padding == LINNET_PADDING_EXPLICIT)
    t->padding = LINNET_PADDING_SAME_LOWER;
}

static value *lower_conv_transpose(builder *b, call *c) {
  value *filter = call_input(c, 1);
  int spatial = filter_spatial(c, filter), rank = spatial + 2;
  linnet_transposed_convolution t = {0};
  read_per_axis(c, "strides", spatial, 1, t.stride);
  read_per_axis(c, "dilations", spatial, 1, t.dilation);
  read_per_axis(c, "output_padding", spatial, 0, t.extra);
  t.padding = read_padding(c, spatial, t.before, t.after);
  read_output_shape(c, spatial, &t);
  value *x = with_channels(c, call_input(c, 0), rank, 1, filter->info.dims[0], 1);
  filter = transposed_filter(b, filter, rank, attribute_count(c, "group", 1));
  value *y =
      emit(b, &(recipe){&op_transposed_convolution, &t,
                        INPUTS(emit_channels_last(b, x, rank), filter, call_optional(c, 2))});
  return emit_channels_first(b, y, rank);
}

static value *lower_causal_conv(builder *b, call *c) {
  bool activates = attribute_choice(c, "activation", CHOICES("none", "silu", "swish"));
  value *x = call_input(c, 0), *filter = call_input(c, 1), *past = call_optional(c, 3);
  if (!past)
    past = filled(b, x->info.dtype, 0,
                  JOIN(b, emit_dims(b, x, 0, 2), shifted(b, emit_dim(b, filter, 2), -1)));
  value *all = joined(b, past, x, 2);
  call_give(c, 1, emit_slice_between(b, all, 2, emit_dim(b, x, 2), emit_dim(b, all, 2)));
  value *y = emit(
      b, &(recipe){&op_convolution, INPUTS(emit_channels_last(b, all, 3),
                                           emit_channels_last(b, filter, 3), call_optional(c, 2))});
  y = emit_channels_first(b, y, 3);
  return activates ? emit_unary(b, LINNET_SILU, y) : y;
}

/* Pooling */

/* Returns the rank of the input. */
static int read_pool(call *c, linnet_pool *pool) {
  int spatial = checked_spatial(c, attribute_list(c, "kernel_shape").count);
  read_per_axis(c, "kernel_shape", spatial, 1, pool->size);
  read_per_axis(c, "strides", spatial, 1, pool->stride);
  read_per_axis(c, "dilations", spatial, 1, pool->dilation);
  pool->padding = read_padding(c, spatial, pool->before, pool->after);
  pool->ceil_mode = attribute_int(c, "ceil_mode", 0);
  if (pool->function == LINNET_POOL_AVERAGE)
    pool->count_padding = attribute_int(c, "count_include_pad", 0);
  return spatial + 2;
}

value *onnx_pool(call *c, linnet_pool_function function, value *x, bool channels_last) {
  linnet_pool pool = {.function = function};
  int rank = read_pool(c, &pool);
  x = to_last(c->b, x, rank, channels_last);
  return from_last(c->b, emit(c->b, &(recipe){&op_pool, &pool, INPUTS(x)}), rank, channels_last);
}

static value *lower_average_pool(builder *b, call *c) {
  (void)b;
  return onnx_pool(c, LINNET_POOL_AVERAGE, call_input(c, 0), false);
}

/* Turns row-major positions among x's spatial axes into column-major ones. */
static value *column_major(builder *b, value *positions, value *x, int rank) {
  value *result = emit_integer(b, 0);
  for (int axis = rank - 1; axis >= 2; axis--) {
    value *size = emit_dim(b, x, axis);
    result = plus(b, times(b, result, size), emit_binary(b, LINNET_MODULO, positions, size));
    positions = over(b, positions, size);
  }
  return result;
}

static value *lower_max_pool(builder *b, call *c) {
  bool by_columns = attribute_int(c, "storage_order", 0);
  value *x = call_input(c, 0);
  if (!call_wants(c, 1))
    return onnx_pool(c, LINNET_POOL_MAX, x, false);
  linnet_pool pool = {.function = LINNET_POOL_MAX};
  int rank = read_pool(c, &pool);
  value *outputs[2];
  emit_many(b, &(recipe){&op_pool, &pool, INPUTS(emit_channels_last(b, x, rank))}, outputs, 2);
  value *where = emit_channels_first(b, outputs[1], rank);
  if (by_columns)
    where = column_major(b, where, x, rank);
  value *plane =
      plus(b, times(b, positions_along(b, x, 0), emit_dim(b, x, 1)), positions_along(b, x, 1));
  call_give(c, 1, plus(b, where, times(b, plane, size_between(b, x, 2, rank))));
  return emit_channels_first(b, outputs[0], rank);
}

value *onnx_global_pool(call *c, linnet_reduce_function function, value *x, bool channels_last) {
  builder *b = c->b;
  int rank = x->info.rank;
  if (rank < 3 && !channels_last)
    return reduced(b, function, x, axes_from(b, x, 2), true);
  x = to_last(b, x, rank, channels_last);
  value *y = reduced(b, function, x, emit_slice(b, axes_from(b, x, 1), 0, 0, -1), true);
  return from_last(b, y, rank, channels_last);
}

static value *lower_global_pool(builder *b, call *c) {
  (void)b;
  return onnx_global_pool(c, c->parameter, call_input(c, 0), false);
}

static value *lower_lp_pool(builder *b, call *c) {
  double p = (double)attribute_count(c, "p", 2);
  value *x = call_input(c, 0);
  value *terms = emit_binary_scalar(b, LINNET_POWER, emit_unary(b, LINNET_ABS, widened(b, x)), p);
  value *sum = c->parameter ? onnx_global_pool(c, LINNET_REDUCE_SUM, terms, false)
                            : onnx_pool(c, LINNET_POOL_SUM, terms, false);
  return emit_cast(b, emit_binary_scalar(b, LINNET_POWER, sum, 1 / p), x->info.dtype);
}

/* Undoing a window */

static value *lower_max_unpool(builder *b, call *c) {
  linnet_pool pool = {0};
  linnet_list strides = {read_pool(c, &pool), {1, 1}}, margins = {strides.count};
  for (int axis = 0; axis < strides.count - 2; axis++) {
    strides.items[2 + axis] = pool.stride[axis];
    margins.items[2 + axis] =
        pool.size[axis] - pool.stride[axis] - pool.before[axis] - pool.after[axis];
  }
  value *x = call_input(c, 0), *wanted = call_optional(c, 2);
  value *shape = plus(b, times(b, emit_shape(b, x), emit_list(b, strides)), emit_list(b, margins));
  value *zeros =
      filled(b, x->info.dtype, 0, emit_reduce(b, LINNET_REDUCE_PRODUCT, shape, LIST(0), true));
  value *y = emit_reshape_to(b, emit(b, &(recipe){&op_scatter, INPUTS(zeros, call_input(c, 1), x)}),
                             shape);
  if (!wanted)
    return y;
  return emit(b, &(recipe){&op_pad, INPUTS(y), .bindings = {{"after", minus(b, wanted, shape)}}});
}

/* Adds each element to its place in the padded image, and then crops the padding. */
static value *lower_col2im(builder *b, call *c) {
  value *x = call_input(c, 0), *image = call_input(c, 1), *block = call_input(c, 2);
  int spatial = checked_spatial(c, call_size(c, image, 0));
  linnet_convolution w = onnx_window(c, spatial);

  linnet_pad crop = {0};
  value *shape = JOIN(b, emit_dim(b, x, 0), emit_integer(b, -1));
  value *cells = emit_integer(b, 1);
  value *places = emit_reshape(b, emit_integer(b, 0), LIST(1, 1)); /* [taps, windows] */
  for (int axis = 0; axis < spatial; axis++) {
    crop.before[2 + axis] = -w.before[axis];
    crop.after[2 + axis] = -w.after[axis];
    value *size =
        shifted(b, emit_slice(b, image, 0, axis, axis + 1), w.before[axis] + w.after[axis]);
    value *taps = emit_slice(b, block, 0, axis, axis + 1);
    value *slack = minus(b, size, scaled(b, shifted(b, taps, -1), w.dilation[axis]));
    value *starts = every_nth(b, emit_iota(b, slack), 0, 0, emit_integer(b, w.stride[axis]));
    value *offsets = emit_unsqueeze(b, scaled(b, emit_iota(b, taps), w.dilation[axis]), LIST(1, 2));
    value *outer = emit_unsqueeze(b, times(b, places, size), LIST(1, 3));
    places = flattened(b, plus(b, outer, plus(b, offsets, starts)), 2);
    shape = JOIN(b, shape, size);
    cells = times(b, cells, size);
  }
  x = emit_reshape_to(b, x, JOIN(b, emit_integer(b, -1), emit_shape(b, places)));
  value *zeros = filled(b, x->info.dtype, 0, JOIN(b, emit_dim(b, x, 0), cells));
  linnet_scatter add = {.axis = 1, .combine = true, .function = LINNET_ADD};
  value *y =
      emit_reshape_to(b, emit(b, &(recipe){&op_scatter, &add, INPUTS(zeros, places, x)}), shape);
  return emit(b, &(recipe){&op_pad, &crop, INPUTS(y)});
}

const onnx_operator onnx_window_operators[] = {
    {"AveragePool", lower_average_pool},
    {"CausalConvWithState", lower_causal_conv},
    {"Col2Im", lower_col2im},
    {"Conv", lower_conv},
    {"ConvTranspose", lower_conv_transpose},
    {"GlobalAveragePool", lower_global_pool, LINNET_REDUCE_MEAN},
    {"GlobalLpPool", lower_lp_pool, true},
    {"GlobalMaxPool", lower_global_pool, LINNET_REDUCE_MAX},
    {"LpPool", lower_lp_pool, false},
    {"MaxPool", lower_max_pool},
    {"MaxUnpool", lower_max_unpool},
    {"com.microsoft.FusedConv", lower_fused_conv},
    {0},
};
