/* Types, shapes and strided views of memory. */
#ifndef LINNET_GRAPH_TENSOR_H
#define LINNET_GRAPH_TENSOR_H

#include <linnet/types.h>

#include "base/checked.h"
#include "base/text.h"

enum { MAX_RANK = LINNET_MAX_RANK };

/* No dimension is larger, and neither is a tensor with each empty axis counted as 1. Sums and small
   multiples of sizes and strides therefore cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 46)

typedef linnet_tensor_info tensor_info;

typedef struct tensor {
  tensor_info info;
  void *data;
  int64_t strides[MAX_RANK]; /* in elements; zero repeats an element, and they may be negative */
} tensor;

/* Types */

static inline bool info_is_quantized(const tensor_info *info) {
  return info->quantization.scale != 0 || info->quantization.count > 0;
}

/* The pair for one index along the quantization's axis. A plain tensor has scale 1. */
static inline float quantization_scale(const linnet_quantization *q, int64_t index) {
  if (q->count > 0)
    return q->scales[index];
  return q->scale != 0 ? q->scale : 1;
}

static inline int32_t quantization_zero_point(const linnet_quantization *q, int64_t index) {
  if (q->count > 0)
    return q->zero_points ? q->zero_points[index] : 0;
  return q->zero_point;
}

/* Whether dtype and quantization are equal. */
bool info_same_type(const tensor_info *a, const tensor_info *b);

/* `shape` with the dtype and quantization of `type`. */
tensor_info info_with_type(const tensor_info *shape, const tensor_info *type);

/* Shapes */

/* Whether the rank and every dimension are known. */
bool info_is_static(const tensor_info *info);
bool info_same_shape(const tensor_info *a, const tensor_info *b);

/* Whether a static shape agrees with all that `pattern` knows. */
bool info_fits(const tensor_info *info, const tensor_info *pattern);

/* The product of dims[first] to dims[end - 1]; LINNET_DYNAMIC if one of them is and none is 0. */
int64_t info_product(const tensor_info *info, int first, int end);

static inline int64_t info_elements(const tensor_info *info) {
  return info->rank < 0 ? LINNET_DYNAMIC : info_product(info, 0, info->rank);
}

/* For a static shape. */
static inline size_t info_bytes(const tensor_info *info) {
  return (size_t)info_elements(info) * linnet_dtype_size(info->dtype);
}

/* Checks all that came from outside: type, rank, sizes (dynamic ones pass) and quantization. */
linnet_status info_validate(const tensor_info *info, int64_t byte_limit, linnet_error *err);

/* As in "float32[1,?,3]". */
phrase info_phrase(const tensor_info *info);

/* Views */

tensor tensor_dense(const tensor_info *info, void *data);
bool tensor_is_dense(const tensor *t);

/* The address that is `offset` elements from the first. */
static inline void *tensor_at(const tensor *t, int64_t offset) {
  return (char *)t->data + offset * (int64_t)linnet_dtype_size(t->info.dtype);
}

/* The stride of a tensor along an axis of a shape, of this rank, to which it broadcasts. */
static inline int64_t broadcast_stride(const tensor *t, int rank, int axis) {
  int own_axis = axis - (rank - t->info.rank);
  return own_axis < 0 || t->info.dims[own_axis] == 1 ? 0 : t->strides[own_axis];
}

#endif
