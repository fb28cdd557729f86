/* Dense tensors in the command's own memory. */
#ifndef LINNET_CLI_TENSOR_H
#define LINNET_CLI_TENSOR_H

#include <linnet/ops.h>

bool is_quantized(const linnet_tensor_info *info);
bool is_floating(linnet_dtype dtype);
int64_t element_count(const linnet_tensor_info *info);

/* A tensor of zeros. */
linnet_tensor new_tensor(const linnet_tensor_info *info);

/* linnet_tensor_get, without a call for the commonest type. */
static inline double value_of(const linnet_tensor *tensor, int64_t index) {
  return tensor->info.dtype == LINNET_FLOAT32 ? ((const float *)tensor->data)[index]
                                              : linnet_tensor_get(tensor, index);
}

/* The result of an operation on one tensor. */
linnet_tensor apply_operation(linnet_operation operation, const linnet_tensor *input);

/* The same real values, stored in another type; the tensor itself if that is its own. */
linnet_tensor convert_tensor(const linnet_tensor *source, linnet_dtype dtype,
                             linnet_quantization quantization);

/* float32 if the tensor is quantized, and otherwise the tensor itself. */
linnet_tensor dequantized(const linnet_tensor *source);

linnet_tensor dense_copy(const linnet_tensor *source);

/* Seeded noise: floats in -1..1, the whole range of 8-bit and quantized types, and 0 or 1 in other
   integers, which are often indices. */
linnet_tensor random_tensor(const linnet_tensor_info *info, int seed);

#endif
