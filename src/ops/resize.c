/* Resize samples a tensor on another grid, along any of its axes. */
#include "ops/resize.h"

#include <math.h>
#include <string.h>

#include "ops/shape.h"

CHOICE_NAMES(
    resize_method_name, [LINNET_RESIZE_BILINEAR] = "bilinear", [LINNET_RESIZE_NEAREST] = "nearest",
    [LINNET_RESIZE_AREA] = "area", [LINNET_RESIZE_BICUBIC] = "bicubic");
static CHOICE_NAMES(
    aspect_name, [LINNET_ASPECT_STRETCH] = "stretch", [LINNET_ASPECT_NOT_LARGER] = "not_larger",
    [LINNET_ASPECT_NOT_SMALLER] = "not_smaller");
static CHOICE_NAMES(
    sampling_name, [LINNET_SAMPLE_CENTER] = "center", [LINNET_SAMPLE_TOP_LEFT] = "top_left",
    [LINNET_SAMPLE_SHIFTED] = "shifted", [LINNET_SAMPLE_CENTER_OR_FIRST] = "center_or_first",
    [LINNET_SAMPLE_SYMMETRIC] = "symmetric", [LINNET_SAMPLE_REGION] = "region");
static CHOICE_NAMES(nearest_name, [LINNET_NEAREST_FLOAT32] = "float32",
                    [LINNET_NEAREST_HALF_DOWN] = "half_down", [LINNET_NEAREST_HALF_UP] = "half_up",
                    [LINNET_NEAREST_FLOOR] = "floor", [LINNET_NEAREST_CEIL] = "ceil");
static CHOICE_NAMES(
    border_name, [LINNET_BORDER_REPLICATE] = "replicate", [LINNET_BORDER_CONSTANT] = "constant",
    [LINNET_BORDER_UNDEFINED] = "undefined", [LINNET_BORDER_EXCLUDE] = "exclude");

static const field resize_fields[] = {
    FIELD_ENUM(linnet_resize, method, resize_method_name),
    FIELD(linnet_resize, axes, FIELD_LIST),
    FIELD(linnet_resize, sizes, FIELD_LIST),
    FIELD(linnet_resize, scales, FIELD_REALS),
    FIELD_ENUM(linnet_resize, aspect, aspect_name),
    FIELD_ENUM(linnet_resize, sampling, sampling_name),
    FIELD(linnet_resize, align_corners, FIELD_BOOL),
    FIELD(linnet_resize, antialias, FIELD_BOOL),
    FIELD(linnet_resize, coarse_ratio, FIELD_BOOL),
    FIELD_ENUM(linnet_resize, nearest, nearest_name),
    FIELD_ENUM(linnet_resize, border, border_name),
    FIELD(linnet_resize, border_value, FIELD_SCALAR),
    FIELD(linnet_resize, cubic_offset, FIELD_SCALAR),
    FIELD(linnet_resize, region, FIELD_REALS),
};

#define REFUSE(err, ...) error_set(err, LINNET_ERROR_ARGUMENT, __VA_ARGS__)

/* Shapes */

linnet_list resize_listed_axes(const linnet_resize *resize, int rank) {
  linnet_list listed = {.count = resize->axes.count ? resize->axes.count : rank};
  for (int i = 0; i < listed.count; i++)
    listed.items[i] = resize->axes.count ? axis_index(resize->axes.items[i], rank) : i;
  return listed;
}

static linnet_status check_axes(const linnet_resize *resize, int rank, linnet_error *err) {
  linnet_list listed = resize_listed_axes(resize, rank);
  bool is_listed[MAX_RANK] = {0};
  for (int i = 0; i < listed.count; i++) {
    int64_t axis = resize->axes.count ? resize->axes.items[i] : i;
    if (axis < -rank || axis >= rank || is_listed[listed.items[i]])
      return REFUSE(err, "axis %" PRId64 " is repeated, or is not among the input's %d", axis,
                    rank);
    is_listed[listed.items[i]] = true;
  }
  if (resize->sizes.count && resize->sizes.count != listed.count)
    return REFUSE(err, "has %d sizes for %d axes", resize->sizes.count, listed.count);
  return LINNET_OK;
}

static linnet_status check_settings(const linnet_resize *resize, linnet_error *err) {
  if (resize->align_corners && resize->sampling != LINNET_SAMPLE_TOP_LEFT &&
      resize->sampling != LINNET_SAMPLE_SHIFTED)
    return REFUSE(err, "align_corners needs top_left sampling, not %s",
                  sampling_name(resize->sampling));
  if (resize->method == LINNET_RESIZE_AREA && resize->sampling == LINNET_SAMPLE_REGION)
    return REFUSE(err, "the area method takes no region; slice the input instead");
  if (!isfinite(resize->cubic_offset))
    return REFUSE(err, "cubic_offset must be finite");
  for (int i = 0; i < COUNT_OF(resize->region); i++)
    if (!(fabs(resize->region[i]) <= MAX_ELEMENTS))
      return REFUSE(err, "the region cannot reach to %g", resize->region[i]);
  return LINNET_OK;
}

/* The one scale that keeps the proportions; NaN while a listed size is dynamic. */
static double common_scale(const linnet_resize *resize, const tensor_info *input) {
  linnet_list listed = resize_listed_axes(resize, input->rank);
  double (*choose)(double, double) = resize->aspect == LINNET_ASPECT_NOT_LARGER ? fmin : fmax;
  double scale = NAN;
  for (int i = 0; i < listed.count; i++) {
    int64_t size = input->dims[listed.items[i]];
    if (size == LINNET_DYNAMIC)
      return NAN;
    int64_t wanted = max_i64(resize->sizes.items[i], 0); /* a negative one is refused in its turn */
    scale = choose(scale, (double)wanted / (double)max_i64(size, 1));
  }
  return scale;
}

/* The scale of a listed axis, or 0 if its size alone is given. */
static double scale_of(const linnet_resize *resize, const tensor_info *input, int position) {
  if (resize->sizes.count == 0)
    return resize->scales[position];
  return resize->aspect == LINNET_ASPECT_STRETCH ? 0 : common_scale(resize, input);
}

static linnet_status resize_dim(const linnet_resize *resize, const tensor_info *input, int position,
                                int64_t *dim, linnet_error *err) {
  double scale = scale_of(resize, input, position), size = (double)resize->sizes.items[position];
  bool is_scaled = resize->sizes.count == 0;
  if (is_scaled ? !(scale > 0 && scale <= MAX_ELEMENTS) : size < 0)
    return REFUSE(err, "needs a size of 0 or more, or a scale above 0, for each axis, not %g",
                  is_scaled ? scale : size);
  if (scale != 0 && (*dim == LINNET_DYNAMIC || isnan(scale))) {
    *dim = LINNET_DYNAMIC;
    return LINNET_OK;
  }
  /* Files hold scales in float32, where 0.7 is a little less: 10 pixels must still give 7. */
  if (is_scaled)
    size = scale == 1 ? (double)*dim : floorf((float)(scale * (double)*dim));
  else if (resize->aspect != LINNET_ASPECT_STRETCH)
    size = floor(scale * (double)*dim + 0.5);
  if (size > MAX_ELEMENTS)
    return REFUSE(err, "an axis of %g pixels is too large", size);
  if (size > 0 && *dim == 0)
    return REFUSE(err, "cannot make %g pixels out of none", size);
  *dim = (int64_t)size;
  return LINNET_OK;
}

static linnet_status resize_dims(const linnet_resize *resize, const tensor_info *input,
                                 int64_t dims[MAX_RANK], linnet_error *err) {
  TRY(check_axes(resize, input->rank, err));
  TRY(check_settings(resize, err));
  memcpy(dims, input->dims, sizeof input->dims);
  linnet_list listed = resize_listed_axes(resize, input->rank);
  for (int i = 0; i < listed.count; i++)
    TRY(resize_dim(resize, input, i, &dims[listed.items[i]], err));
  return LINNET_OK;
}

static linnet_status resize_shape(const node *n, tensor_info *out, linnet_error *err) {
  out->rank = node_input(n, 0)->rank;
  linnet_status status = resize_dims(n->descriptor, node_input(n, 0), out->dims, err);
  return status == LINNET_OK ? status : node_blame(err, status, n);
}

static void resize_partial_shape(const node *n, tensor_info *out) {
  const linnet_resize *resize = n->descriptor;
  const tensor_info *input = node_input(n, 0);
  bool knows_axes = resize->axes.count > 0 && !node_binding(n, "axes");
  out->rank = input->rank;
  for (int axis = 0; axis < out->rank; axis++) {
    bool is_listed = !knows_axes;
    for (int i = 0; i < resize->axes.count; i++)
      is_listed |= resize->axes.items[i] == axis || resize->axes.items[i] == axis - out->rank;
    out->dims[axis] = is_listed ? LINNET_DYNAMIC : input->dims[axis];
  }
}

linnet_status resize_describe(const linnet_resize *resize, const tensor_info *input,
                              resize_axis axes[MAX_RANK], linnet_error *err) {
  int64_t dims[MAX_RANK];
  TRY(resize_dims(resize, input, dims, err));
  for (int axis = 0; axis < input->rank; axis++)
    axes[axis] = resize_axis_unchanged(dims[axis]);
  linnet_list listed = resize_listed_axes(resize, input->rank);
  for (int i = 0; i < listed.count; i++) {
    int64_t axis = listed.items[i];
    axes[axis] = resize_axis_make(resize, i, listed.count, input->dims[axis], dims[axis],
                                  scale_of(resize, input, i));
  }
  return LINNET_OK;
}

/* Reference evaluation */

double resize_border_value(const linnet_resize *resize, const tensor_info *input) {
  if (info_is_per_axis(input))
    return resize->border_value;
  int64_t element;
  element_set_real(input, &element, 0, resize->border_value);
  return element_get_real(input, &element, 0);
}

static size_t resize_scratch_size(const node *n) {
  resize_axis axes[MAX_RANK];
  resize_describe(n->descriptor, node_input(n, 0), axes, NULL);
  size_t size = 0;
  for (int axis = 0; axis < node_input(n, 0)->rank; axis++)
    size += (size_t)resize_most_taps(&axes[axis]) * sizeof(double);
  return size;
}

static double resize_multiplies(const node *n) {
  resize_axis axes[MAX_RANK];
  resize_describe(n->descriptor, node_input(n, 0), axes, NULL);
  double multiplies = (double)info_elements(node_output(n, 0));
  for (int axis = 0; axis < node_input(n, 0)->rank; axis++)
    multiplies *= (double)range_size(resize_footprint(&axes[axis], axes[axis].output_size / 2));
  return multiplies;
}

/* The offset of the one element that the taps name, or -1 if they blend several. */
static int64_t only_source(const tensor *input, const tap_list *axis_taps) {
  int64_t offset = 0;
  for (int axis = 0; axis < input->info.rank; axis++) {
    if (axis_taps[axis].count != 1 || axis_taps[axis].border_weight != 0)
      return -1;
    offset += axis_taps[axis].first * input->strides[axis];
  }
  return offset;
}

static linnet_status resize_eval(const evaluation *e) {
  const linnet_resize *resize = e->node->descriptor;
  const tensor *input = &e->inputs[0], *output = &e->outputs[0];
  resize_axis axes[MAX_RANK];
  TRY(resize_describe(resize, &input->info, axes, e->err));
  /* A copy keeps all 64 bits of an integer. */
  bool can_copy = info_same_type(&input->info, &output->info) && !info_is_per_axis(&input->info);
  double border_value = resize_border_value(resize, &input->info);

  tap_list axis_taps[MAX_RANK];
  int64_t count = info_elements(&output->info);
  double element_work = e->node->op->multiplies(e->node) / (double)count + input->info.rank;
  for (int64_t i = 0; i < count && watch_allows(e->watch, element_work); i++) {
    double *weights = e->scratch;
    for (int axis = 0; axis < input->info.rank; axis++) {
      int64_t stride = output->strides[axis];
      if (i % stride == 0)
        axis_taps[axis] = resize_taps(&axes[axis], i / stride % output->info.dims[axis], weights);
      weights += resize_most_taps(&axes[axis]);
    }
    int64_t source = can_copy ? only_source(input, axis_taps) : -1;
    if (source >= 0)
      memcpy(tensor_at(output, i), tensor_at(input, source), linnet_dtype_size(input->info.dtype));
    else
      element_set_real(&output->info, output->data, i,
                       resize_sample(input, axis_taps, border_value));
  }
  return LINNET_OK;
}

const op op_resize = {.name = "resize",
                      .fields = FIELDS(linnet_resize, resize_fields),
                      .required_inputs = 1,
                      .converts = true,
                      .type = computed_type,
                      .shape = resize_shape,
                      .partial_shape = resize_partial_shape,
                      .scratch_size = resize_scratch_size,
                      .multiplies = resize_multiplies,
                      .eval = resize_eval};
