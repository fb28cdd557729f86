/* Operators that interpolate an image at positions which depend on the data. */

#include "formats/onnx/operators.h"

/* RoiAlign */

typedef struct roi_settings {
  int64_t size[2], samples; /* per bin and axis; with 0 or less, about one for each pixel */
  bool half_pixel, takes_max;
} roi_settings;

/* The pixels that the bins along one axis read, and their weights: both [bins, samples, 2]. */
typedef struct taps {
  value *pixels, *weights;
} taps;

static value *real(builder *b, value *x) { return emit_cast(b, x, LINNET_FLOAT32); }

static taps bin_taps(builder *b, const roi_settings *s, int axis, value *box, value *extent) {
  value *start = element_at(b, box, 0, 1 - axis);
  value *span = minus(b, element_at(b, box, 0, 3 - axis), start);
  if (!s->half_pixel)
    span = emit_binary_scalar(b, LINNET_MAXIMUM, span, 1);
  value *bin = emit_binary_scalar(b, LINNET_DIVIDE, span, (double)s->size[axis]);
  value *wanted =
      s->samples > 0 ? scalar_like(b, bin, (double)s->samples) : emit_unary(b, LINNET_CEIL, bin);
  value *samples = emit_binary_scalar(b, LINNET_MAXIMUM, wanted, 1);
  value *within = shifted(b, real(b, emit_iota(b, emit_cast(b, samples, LINNET_INT64))), 0.5);
  value *bins = emit_unsqueeze(b, real(b, emit_iota(b, emit_integer(b, s->size[axis]))), LIST(1));
  value *at = plus(b, plus(b, start, times(b, bins, bin)), over(b, times(b, within, bin), samples));

  /* Samples over a pixel outside the image count as zero, as do those of an empty box. */
  value *counts = emit_binary(b, LINNET_AND, emit_binary_scalar(b, LINNET_GREATER_EQUAL, at, -1),
                              emit_binary(b, LINNET_LESS_EQUAL, at, real(b, extent)));
  counts = emit_binary(b, LINNET_AND, counts, emit_binary_scalar(b, LINNET_GREATER, wanted, 0));
  value *last = real(b, shifted(b, extent, -1));
  at = emit_binary(b, LINNET_MINIMUM, emit_unary(b, LINNET_RELU, at), last);
  value *low = emit_unary(b, LINNET_FLOOR, at), *fraction = minus(b, at, low);
  value *pixels[] = {low, emit_binary(b, LINNET_MINIMUM, shifted(b, low, 1), last)};
  value *weights[] = {minus(b, scalar_like(b, at, 1), fraction), fraction};
  value *share = s->takes_max ? real(b, counts) : over(b, real(b, counts), samples);
  return (taps){emit_cast(b, emit_stack(b, pixels, 2, 2, NULL), LINNET_INT64),
                times(b, emit_stack(b, weights, 2, 2, NULL), emit_unsqueeze(b, share, LIST(2)))};
}

/* One box of the image x [N, H, W, C], as [rows, columns, C]. */
static value *pooled_box(builder *b, const roi_settings *s, value *x, value *box, value *image) {
  value *height = emit_dim(b, x, 1), *width = emit_dim(b, x, 2);
  taps rows = bin_taps(b, s, 0, box, height), columns = bin_taps(b, s, 1, box, width);
  value *row_starts = times(b, plus(b, rows.pixels, times(b, image, height)), width);
  value *pixels = plus(b, emit_unsqueeze(b, row_starts, LIST(3, 4, 5)), columns.pixels);
  value *weights = times(b, emit_unsqueeze(b, rows.weights, LIST(3, 4, 5)), columns.weights);
  value *terms = times(b, emit_gather(b, flattened(b, x, 3), pixels, 0),
                       emit_cast(b, emit_unsqueeze(b, weights, LIST(6)), x->info.dtype));
  return emit_reduce(b, s->takes_max ? LINNET_REDUCE_MAX : LINNET_REDUCE_SUM, terms,
                     LIST(1, 2, 4, 5), false);
}

/* A loop over the boxes, since each may have its own number of samples. */
static value *lower_roi_align(builder *b, call *c) {
  const char *mode = "coordinate_transformation_mode";
  roi_settings s = {
      .size = {attribute_count(c, "output_height", 1), attribute_count(c, "output_width", 1)},
      .samples = attribute_int(c, "sampling_ratio", 0),
      .half_pixel = attribute_choice(c, mode, CHOICES("half_pixel", "output_half_pixel")) == 0 &&
                    (c->opset >= 16 || attribute_exists(c, mode)),
      .takes_max = attribute_choice(c, "mode", CHOICES("avg", "max"))};
  value *boxes = scaled(b, real(b, call_input(c, 1)), attribute_float(c, "spatial_scale", 1));
  boxes = shifted(b, boxes, s.half_pixel ? -0.5 : 0);
  value *x = emit_channels_last(b, call_input(c, 0), 4), *images = as_sizes(b, call_input(c, 2));
  counted_loop loop;
  builder *body = loop_open(b, &loop, emit_dim(b, boxes, 0));
  value *y = pooled_box(body, &s, loop_input(&loop, x), loop_slice(&loop, boxes, 0),
                        loop_slice(&loop, images, 0));
  loop_close(b, &loop, 0, &y, 1);
  /* A loop that never runs cannot tell the sizes of its results. */
  y = emit_reshape_to(
      b, y,
      JOIN(b, emit_dim(b, boxes, 0), emit_list(b, LIST(s.size[0], s.size[1])), emit_dim(b, x, 3)));
  return emit_channels_first(b, y, 4);
}

/* DeformConv */

/* One axis of the positions [N * groups, taps down, taps across, 2, rows, columns] that `offsets`
   move the taps to, scaled from -1 to 1. */
static value *deformed(builder *b, const linnet_convolution *w, int axis, value *offsets,
                       value *x) {
  value *moves = element_at(b, offsets, 3, axis);
  value *regular = plus(b, scaled(b, positions_along(b, moves, 1 + axis), w->dilation[axis]),
                        scaled(b, positions_along(b, moves, 3 + axis), w->stride[axis]));
  /* In float32, scaling would move the taps that lie exactly on a pixel. */
  value *size = emit_cast(b, emit_dim(b, x, 2 + axis), LINNET_FLOAT64);
  value *step = over(b, scalar_like(b, size, 2), size);
  regular = shifted(b, emit_cast(b, regular, LINNET_FLOAT64), 0.5 - (double)w->before[axis]);
  return plus(b, times(b, emit_cast(b, moves, LINNET_FLOAT64), step),
              shifted(b, times(b, regular, step), -1));
}

/* Samples every tap of every window, and convolves those with one row of all the taps. */
static value *lower_deform_conv(builder *b, call *c) {
  value *x = call_input(c, 0), *filter = call_input(c, 1), *offsets = call_input(c, 2);
  value *mask = call_optional(c, 4);
  if (call_rank(c, filter, 4) != 4)
    builder_fail(b, LINNET_ERROR_UNSUPPORTED, "other than two spatial axes");
  linnet_convolution window = onnx_window(c, 2);
  attribute_find(c, "kernel_shape"); /* the filter's shape says both of these */
  attribute_find(c, "group");
  value *batch = emit_dim(b, x, 0), *rest = emit_integer(b, -1);
  value *images = scaled(b, batch, attribute_count(c, "offset_group", 1));
  value *tap_count = size_between(b, filter, 2, 4), *output_size = dims_from(b, offsets, 2);

  offsets = emit_reshape_to(
      b, offsets, JOIN(b, images, dims_from(b, filter, 2), emit_integer(b, 2), output_size));
  value *axes[] = {deformed(b, &window, 1, offsets, x), deformed(b, &window, 0, offsets, x)};
  value *grid = emit_reshape_to(b, emit_stack(b, axes, 2, -1, NULL),
                                JOIN(b, images, tap_count, emit_list(b, LIST(-1, 2))));
  value *parts = emit_reshape_to(b, x, JOIN(b, images, rest, dims_from(b, x, 2)));
  value *samples =
      emit(b, &(recipe){&op_grid_sample, INPUTS(emit_channels_last(b, parts, 4), grid)});
  if (mask)
    samples =
        times(b, samples,
              emit_reshape_to(b, mask, JOIN(b, images, tap_count, emit_list(b, LIST(-1, 1)))));

  samples = emit_reshape_to(b, emit_channels_first(b, samples, 4),
                            JOIN(b, emit_dims(b, x, 0, 2), tap_count, rest));
  filter = emit_channels_last(b, reshaped_keeping(b, filter, LIST(0, 0, -1, 1)), 4);
  value *y = emit(b, &(recipe){&op_convolution, INPUTS(emit_channels_last(b, samples, 4), filter,
                                                       call_optional(c, 3))});
  return emit_reshape_to(b, emit_channels_first(b, y, 4), JOIN(b, batch, rest, output_size));
}

const onnx_operator onnx_sampling_operators[] = {
    {"DeformConv", lower_deform_conv},
    {"RoiAlign", lower_roi_align},
    {0},
};
