/* Dense tensors in the command's own memory. */
#include "common/tensor.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>

bool is_quantized(const linnet_tensor_info *info) {
  return info->quantization.scale != 0 || info->quantization.count > 0;
}

bool is_floating(linnet_dtype dtype) { return strstr(linnet_dtype_name(dtype), "float"); }

int64_t element_count(const linnet_tensor_info *info) {
  return linnet_tensor_bytes(info) / (int64_t)linnet_dtype_size(info->dtype);
}

linnet_tensor new_tensor(const linnet_tensor_info *info) {
  int64_t bytes = linnet_tensor_bytes(info);
  if (bytes < 0 || (uint64_t)bytes > SIZE_MAX)
    fail("a tensor of %s is too large", type_text(info));
  return (linnet_tensor){*info, allocate(bytes, 1)};
}

static void free_operator(void *op) { linnet_operator_free(op); }

linnet_tensor apply_operation(linnet_operation operation, const linnet_tensor *input) {
  operation.inputs = &(linnet_operand){input->info};
  operation.input_count = 1;
  linnet_operator *op;
  linnet_tensor result = {0};
  linnet_error error;
  check(linnet_operator_create(&operation, &(linnet_session_options){.threads = 1}, &op, &error),
        &error);
  defer(free_operator, op);
  check(linnet_operator_run(op, input, &result, &error), &error);
  return result;
}

linnet_tensor convert_tensor(const linnet_tensor *source, linnet_dtype dtype,
                             linnet_quantization quantization) {
  linnet_tensor_info info = source->info;
  info.dtype = dtype;
  info.quantization = quantization;
  if (dtype == source->info.dtype && !is_quantized(&info) && !is_quantized(&source->info))
    return *source;
  /* A cast to a plain integer would cut fractions off, where this rounds them. */
  if (is_floating(dtype) || is_quantized(&info))
    return apply_operation((linnet_operation){LINNET_OP_CAST, .output_type = &info}, source);
  linnet_tensor result = new_tensor(&info);
  for (int64_t i = 0, count = element_count(&info); i < count; i++)
    linnet_tensor_set(&result, i, value_of(source, i));
  return result;
}

linnet_tensor dequantized(const linnet_tensor *source) {
  if (!is_quantized(&source->info))
    return *source;
  return convert_tensor(source, LINNET_FLOAT32, (linnet_quantization){0});
}

linnet_tensor dense_copy(const linnet_tensor *source) {
  const linnet_tensor_info *info = &source->info;
  linnet_tensor copy = new_tensor(info);
  int64_t size = linnet_dtype_size(info->dtype);
  for (int64_t i = 0, count = element_count(info); i < count; i++) {
    int64_t offset = source->strides ? 0 : i * size, rest = i;
    for (int axis = info->rank - 1; source->strides && axis >= 0; rest /= info->dims[axis--])
      offset += rest % info->dims[axis] * source->strides[axis];
    memcpy((char *)copy.data + i * size, (const char *)source->data + offset, size);
  }
  return copy;
}

static void fill_with_noise(const linnet_tensor *tensor, int64_t count, int seed) {
  const linnet_tensor_info *info = &tensor->info;
  unsigned short state[3] = {0x330E, seed, 1};
  if (is_quantized(info) || info->dtype == LINNET_INT8 || info->dtype == LINNET_UINT8) {
    unsigned char *bytes = tensor->data;
    for (int64_t i = 0; i < count * (int64_t)linnet_dtype_size(info->dtype); i++)
      bytes[i] = 256 * erand48(state);
    return;
  }
  bool floating = is_floating(info->dtype);
  for (int64_t i = 0; i < count; i++) {
    double unit = erand48(state);
    linnet_tensor_set(tensor, i, floating ? 2 * unit - 1 : unit >= 0.5);
  }
}

linnet_tensor random_tensor(const linnet_tensor_info *info, int seed) {
  enum { PERIOD = 4194301 }; /* a prime; gigabytes of fresh noise would take many seconds */
  linnet_tensor tensor = new_tensor(info);
  fill_with_noise(&tensor, element_count(info) < PERIOD ? element_count(info) : PERIOD, seed);
  int64_t bytes = linnet_tensor_bytes(info), period = PERIOD * linnet_dtype_size(info->dtype);
  for (int64_t done = period; done < bytes; done += period)
    memcpy((char *)tensor.data + done, tensor.data, bytes - done < period ? bytes - done : period);
  return tensor;
}
