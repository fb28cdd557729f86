#include "graph/tensor.h"

#include <math.h>

#include "base/budget.h"
#include "graph/element.h"

bool info_same_type(const tensor_info *a, const tensor_info *b) {
  const linnet_quantization *p = &a->quantization;
  const linnet_quantization *q = &b->quantization;
  if (a->dtype != b->dtype || p->count != q->count)
    return false;
  if (p->count == 0)
    return p->scale == q->scale && p->zero_point == q->zero_point;
  for (int64_t i = 0; i < p->count; i++)
    if (p->scales[i] != q->scales[i] ||
        quantization_zero_point(p, i) != quantization_zero_point(q, i))
      return false;
  return p->axis == q->axis;
}

tensor_info info_with_type(const tensor_info *shape, const tensor_info *type) {
  tensor_info result = *shape;
  result.dtype = type->dtype;
  result.quantization = type->quantization;
  return result;
}

bool info_is_static(const tensor_info *info) {
  for (int axis = 0; axis < info->rank; axis++)
    if (info->dims[axis] < 0)
      return false;
  return info->rank >= 0;
}

bool info_same_shape(const tensor_info *a, const tensor_info *b) {
  if (a->rank != b->rank)
    return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->dims[axis] != b->dims[axis])
      return false;
  return true;
}

bool info_fits(const tensor_info *info, const tensor_info *pattern) {
  if (pattern->rank >= 0 && pattern->rank != info->rank)
    return false;
  for (int axis = 0; axis < pattern->rank; axis++)
    if (pattern->dims[axis] >= 0 && pattern->dims[axis] != info->dims[axis])
      return false;
  return true;
}

int64_t info_product(const tensor_info *info, int first, int end) {
  int64_t product = 1;
  bool known = true;
  for (int axis = first; axis < end; axis++) {
    if (info->dims[axis] < 0)
      known = false;
    else
      product *= info->dims[axis];
  }
  return known || product == 0 ? product : LINNET_DYNAMIC;
}

static linnet_status shape_validate(const tensor_info *info, linnet_error *err) {
  if (!linnet_dtype_name(info->dtype))
    return error_set(err, LINNET_ERROR_ARGUMENT, "%d is no element type", (int)info->dtype);
  if (info->rank < LINNET_DYNAMIC || info->rank > MAX_RANK)
    return error_set(err, LINNET_ERROR_UNSUPPORTED, "rank %d is outside 0 to %d", info->rank,
                     MAX_RANK);
  int64_t extent = 1;
  for (int axis = 0; axis < info->rank; axis++) {
    if (info->dims[axis] < LINNET_DYNAMIC)
      return error_set(err, LINNET_ERROR_ARGUMENT, "axis %d has the negative size %" PRId64, axis,
                       info->dims[axis]);
    if (!checked_multiply(extent, max_i64(info->dims[axis], 1), &extent) || extent > MAX_ELEMENTS)
      return error_set(err, LINNET_ERROR_LIMIT, "%s is past the limit tensor_bytes",
                       info_phrase(info).chars);
  }
  return LINNET_OK;
}

static linnet_status quantization_validate(const tensor_info *info, linnet_error *err) {
  const linnet_quantization *q = &info->quantization;
  if (!info_is_quantized(info) && q->count == 0 && q->zero_point == 0)
    return LINNET_OK;
  if (!dtype_is_integer(info->dtype))
    return error_set(err, LINNET_ERROR_ARGUMENT, "%s cannot be quantized",
                     linnet_dtype_name(info->dtype));
  if (q->count != 0) {
    int rank = info->rank < 0 ? MAX_RANK : info->rank;
    bool has_axis = q->count > 0 && q->scales && q->axis >= 0 && q->axis < rank;
    if (!has_axis ||
        (info->rank > 0 && info->dims[q->axis] >= 0 && info->dims[q->axis] != q->count))
      return error_set(err, LINNET_ERROR_ARGUMENT, "%" PRId64 " scales do not fit axis %d of %s",
                       q->count, q->axis, info_phrase(info).chars);
  }
  double lowest = dtype_lowest(info->dtype), highest = dtype_highest(info->dtype);
  for (int64_t i = 0; i < max_i64(q->count, 1); i++) {
    float scale = q->count ? q->scales[i] : q->scale;
    int32_t zero_point = quantization_zero_point(q, i);
    /* Converters give a channel whose weights are all zero the scale 0. */
    if (!isfinite(scale) || scale < 0 || (scale == 0 && q->count == 0))
      return error_set(err, LINNET_ERROR_ARGUMENT, "the scale %g is not a positive number", scale);
    if (zero_point < lowest || zero_point > highest)
      return error_set(err, LINNET_ERROR_ARGUMENT, "the zero point %d is outside the range of %s",
                       (int)zero_point, linnet_dtype_name(info->dtype));
  }
  return LINNET_OK;
}

linnet_status info_validate(const tensor_info *info, int64_t byte_limit, linnet_error *err) {
  TRY(shape_validate(info, err));
  if (info_is_static(info) &&
      limit_check((int64_t)info_bytes(info), byte_limit, "tensor_bytes", err) != LINNET_OK)
    return error_prefix(err, LINNET_ERROR_LIMIT, "the size of %s: ", info_phrase(info).chars);
  return quantization_validate(info, err);
}

int64_t linnet_tensor_bytes(const linnet_tensor_info *info) {
  if (shape_validate(info, NULL) != LINNET_OK || !info_is_static(info))
    return -1;
  return (int64_t)info_bytes(info);
}

phrase info_phrase(const tensor_info *info) {
  phrase result;
  text t = text_over(result.chars, sizeof result.chars);
  const char *name = linnet_dtype_name(info->dtype);
  text_add(&t, "%s[%s", name ? name : "unknown", info->rank < 0 ? "..." : "");
  for (int axis = 0; axis < info->rank && axis < MAX_RANK; axis++) {
    text_add(&t, "%s", axis ? "," : "");
    if (info->dims[axis] == LINNET_DYNAMIC)
      text_add(&t, "?");
    else
      text_add(&t, "%" PRId64, info->dims[axis]);
  }
  text_add(&t, "]");
  return result;
}

tensor tensor_dense(const tensor_info *info, void *data) {
  tensor t = {.info = *info, .data = data};
  int64_t stride = 1;
  for (int axis = info->rank - 1; axis >= 0; axis--) {
    t.strides[axis] = stride;
    stride *= info->dims[axis];
  }
  return t;
}

bool tensor_is_dense(const tensor *t) {
  int64_t stride = 1;
  for (int axis = t->info.rank - 1; axis >= 0; axis--) {
    if (t->info.dims[axis] != 1 && t->strides[axis] != stride)
      return info_elements(&t->info) == 0;
    stride *= t->info.dims[axis];
  }
  return true;
}
