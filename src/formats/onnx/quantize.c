/* Conversions between real numbers and stored integers.

   ONNX's integer tensors carry no scale. Where the scale is constant, a tensor gets a quantized
   type just beside its cast, and the passes fold such casts into integer operators. Scales that
   vary from run to run or from block to block are plain arithmetic. */

#include <math.h>

#include "formats/onnx/operators.h"
#include "ops/shape.h"

static bool is_single(const value *x) { return info_elements(&x->info) == 1; }

bool onnx_quantized_type(call *c, const value *x, linnet_dtype dtype, scaling s,
                         tensor_info *type) {
  bool per_axis = !is_single(s.scale) || (s.zero_point && !is_single(s.zero_point));
  const value *longest = is_single(s.scale) && s.zero_point ? s.zero_point : s.scale;
  const void *scales = value_data(s.scale), *zero_points = value_data(s.zero_point);
  int64_t count = info_elements(&longest->info);
  if (!scales || (s.zero_point && !zero_points) || s.block_size > 0 || count < 1 ||
      !dtype_is_integer(dtype) || dtype_bits(dtype) > 32 || dtype == LINNET_UINT32)
    return false;
  if (per_axis && (longest->info.rank != 1 || x->info.rank < 1))
    return false;
  if (s.zero_point && !is_single(s.zero_point) && info_elements(&s.zero_point->info) != count)
    return false;
  if (zero_points && s.zero_point->info.dtype != dtype)
    return false;

  bool has_offset = zero_points && !bytes_are_zero(zero_points, info_bytes(&s.zero_point->info));
  float *all_scales = builder_allocate(c->b, count, sizeof(float));
  int32_t *all_zero_points = builder_allocate(c->b, has_offset ? count : 1, sizeof(int32_t));
  if (!all_scales || !all_zero_points)
    return false;
  for (int64_t i = 0, step = !is_single(s.scale); i < count; i++) {
    all_scales[i] = s.scale->info.dtype == LINNET_FLOAT32
                        ? ((const float *)scales)[i * step]
                        : (float)element_get(s.scale->info.dtype, scales, i * step);
    if (!isfinite(all_scales[i]) || all_scales[i] <= 0)
      return false;
  }
  for (int64_t i = 0; has_offset && i < count; i++)
    all_zero_points[i] =
        (int32_t)element_get_integer(dtype, zero_points, is_single(s.zero_point) ? 0 : i);
  *type = (tensor_info){.dtype = dtype, .quantization = {all_scales[0], all_zero_points[0]}};
  if (per_axis)
    type->quantization = (linnet_quantization){.axis = call_axis(c, s.axis, x->info.rank),
                                               .count = count,
                                               .scales = all_scales,
                                               .zero_points = has_offset ? all_zero_points : NULL};
  return true;
}

/* Shapes a scale or a zero point so that it broadcasts against x. */
static value *spread(builder *b, value *parameter, value *x, scaling s) {
  if (is_single(parameter))
    return as_scalar(b, parameter);
  if (s.block_size > 0) {
    value *places = emit_iota(b, emit_dim(b, x, s.axis));
    return emit_gather(b, parameter, over(b, places, emit_integer(b, s.block_size)), s.axis);
  }
  return parameter->info.rank == 1 ? along_axis(b, parameter, x, s.axis) : parameter;
}

value *onnx_dequantize(call *c, value *x, scaling s, linnet_dtype dtype) {
  builder *b = c->b;
  tensor_info type;
  if (onnx_quantized_type(c, x, x->info.dtype, s, &type))
    return emit_cast(b, emit_reinterpret(b, x, &type), dtype);
  value *y = emit_cast(b, x, LINNET_FLOAT32);
  if (s.zero_point)
    y = minus(b, y, spread(b, emit_cast(b, s.zero_point, LINNET_FLOAT32), x, s));
  return emit_cast(b, times(b, y, spread(b, emit_cast(b, s.scale, LINNET_FLOAT32), x, s)), dtype);
}

value *onnx_quantize(call *c, value *x, scaling s, linnet_dtype dtype, bool saturate) {
  builder *b = c->b;
  tensor_info type, plain = {.dtype = dtype};
  if (x->info.dtype == LINNET_FLOAT32 && onnx_quantized_type(c, x, dtype, s, &type))
    return emit_reinterpret(b, emit_cast_like(b, x, &type), &plain);
  value *y = widened(b, over(b, x, spread(b, emit_cast(b, s.scale, x->info.dtype), x, s)));
  if (dtype_is_integer(dtype))
    y = emit_unary(b, LINNET_ROUND, y);
  if (s.zero_point)
    y = plus(b, y, spread(b, emit_cast(b, s.zero_point, y->info.dtype), x, s));
  linnet_cast cast = {.saturate = saturate && dtype_is_float(dtype)};
  return emit(b, &(recipe){&op_cast, &cast, INPUTS(y), .type = &plain});
}

static scaling read_scaling(call *c) {
  return (scaling){call_input(c, 1), call_optional(c, 2), attribute_int(c, "axis", 1),
                   attribute_int(c, "block_size", 0)};
}

static value *lower_quantize(builder *b, call *c) {
  scaling s = read_scaling(c);
  linnet_dtype stored = s.zero_point ? s.zero_point->info.dtype : LINNET_UINT8;
  value *x = emit_cast(b, call_input(c, 0), attribute_dtype(c, "precision", s.scale->info.dtype));
  return onnx_quantize(c, x, s, attribute_dtype(c, "output_dtype", stored),
                       attribute_int(c, "saturate", 1));
}

static value *lower_dequantize(builder *b, call *c) {
  (void)b;
  scaling s = read_scaling(c);
  return onnx_dequantize(c, call_input(c, 0), s,
                         attribute_dtype(c, "output_dtype", s.scale->info.dtype));
}

static value *quantized_by_range(builder *b, value *x, scaling *s) {
  value *outputs[3];
  emit_many(b, &(recipe){&op_dynamic_quantize, INPUTS(x)}, outputs, COUNT_OF(outputs));
  *s = (scaling){outputs[1], outputs[2]};
  return outputs[0];
}

static value *lower_dynamic_quantize(builder *b, call *c) {
  scaling s;
  value *stored = quantized_by_range(b, call_input(c, 0), &s);
  call_give(c, 1, s.scale);
  call_give(c, 2, s.zero_point);
  return stored;
}

value *onnx_dynamic_matmul(call *c, value *x, value *weights, scaling s, value *bias) {
  builder *b = c->b;
  tensor_info type;
  if (onnx_quantized_type(c, weights, weights->info.dtype, s, &type))
    return onnx_matmul(b, (product){x, emit_reinterpret(b, weights, &type), bias,
                                    .quantize_input = LINNET_QUANTIZE_TENSOR});
  scaling own;
  x = quantized_by_range(b, x, &own);
  x = onnx_dequantize(c, x, own, LINNET_FLOAT32);
  return onnx_matmul(b, (product){x, onnx_dequantize(c, weights, s, LINNET_FLOAT32), bias});
}

/* Block-quantized weights */

/* Splits each byte into fields of `bits`, lowest first, and keeps `count` along the last axis. */
static value *unpacked(builder *b, value *bytes, int64_t bits, value *count) {
  value *leading = emit_dims(b, bytes, 0, -1);
  if (bits < 8) {
    value *shifts =
        emit_cast(b, scaled(b, emit_iota(b, emit_integer(b, 8 / bits)), bits), LINNET_UINT8);
    bytes = emit_binary(b, LINNET_SHIFT_RIGHT, emit_unsqueeze(b, bytes, LIST(-1)), shifts);
    bytes = emit_binary_scalar(b, LINNET_AND, bytes, (1 << bits) - 1);
    bytes = emit_reshape_to(b, bytes, JOIN(b, leading, size_between(b, bytes, -2, INT64_MAX)));
  }
  return emit_slice_between(b, bytes, -1, emit_integer(b, 0), count);
}

static int64_t read_bits(call *c) {
  int64_t bits = attribute_int(c, "bits", 4);
  if (bits == 2 || bits == 4 || bits == 8)
    return bits;
  call_refuse(c, "bits=%" PRId64, bits);
  return 8;
}

static value *lower_matmul_nbits(builder *b, call *c) {
  int64_t depth = attribute_count(c, "K", 0), columns = attribute_count(c, "N", 0);
  int64_t block = attribute_count(c, "block_size", 0), bits = read_bits(c);
  int64_t blocks = ceil_div(depth, block);
  attribute_find(c, "accuracy_level"); /* permits less precision, and does not ask for it */
  if (attribute_int(c, "weight_prepacked", 0))
    return call_refuse(c, "weights that are packed for a GPU");
  value *x = call_input(c, 0), *zero_points = call_optional(c, 3);
  if (x->info.rank > 0 && !dims_agree(x->info.dims[x->info.rank - 1], depth))
    return builder_fail(b, LINNET_ERROR_MODEL, "the rows of %s are not K=%" PRId64 " long",
                        info_phrase(&x->info).chars, depth);
  if (zero_points) {
    zero_points = emit_reshape(b, zero_points, LIST(columns, -1));
    if (zero_points->info.dtype == LINNET_UINT8)
      zero_points = unpacked(b, zero_points, bits, emit_integer(b, blocks));
    zero_points = emit_cast(b, zero_points, LINNET_FLOAT32);
  }
  value *codes = emit_reshape(b, call_input(c, 1), LIST(columns, blocks, block / (8 / bits)));
  value *scales = emit_reshape(b, call_input(c, 2), LIST(columns, blocks));
  value *y = emit(b, &(recipe){&op_block_matmul, &(linnet_block_matmul){bits},
                               INPUTS(x, codes, scales, zero_points)});
  return call_optional(c, 5) ? plus(b, y, call_input(c, 5)) : y;
}

static value *lower_gather_blocks(builder *b, call *c) {
  value *table = call_input(c, 0), *indices = call_input(c, 1), *scales = call_input(c, 2);
  value *zero_points = call_optional(c, 3);
  int64_t bits = read_bits(c), block = attribute_count(c, "block_size", 128);
  int rank = call_rank(c, table, 1);
  int rows = call_axis(c, attribute_int(c, "gather_axis", 0), rank);
  int axis = call_axis(c, attribute_int(c, "quantize_axis", 1), rank);
  if (axis != rank - 1 || rows == axis)
    return builder_fail(b, LINNET_ERROR_UNSUPPORTED,
                        "blocks that are not within the gathered rows");
  value *x = emit_gather(b, table, indices, rows);
  scaling s = {emit_gather(b, scales, indices, rows),
               zero_points ? emit_gather(b, zero_points, indices, rows) : NULL, -1, block};
  if (table->info.dtype == LINNET_UINT8) {
    x = unpacked(b, x, bits, emit_integer(b, INT64_MAX));
    s.zero_point = zero_points ? unpacked(b, s.zero_point, bits, emit_dim(b, scales, -1))
                               : emit_scalar(b, LINNET_UINT8, 1 << (bits - 1));
  }
  int64_t length = x->info.rank > 0 ? x->info.dims[x->info.rank - 1] : LINNET_DYNAMIC;
  if (length <= 0 || length % block != 0 || x->info.rank == MAX_RANK)
    return onnx_dequantize(c, x, s, scales->info.dtype);
  /* Whole blocks get an axis of their own, so that their scales need no repeating. */
  scaling per_block = {emit_unsqueeze(b, s.scale, LIST(-1)),
                       zero_points ? emit_unsqueeze(b, s.zero_point, LIST(-1)) : s.zero_point};
  value *shape = JOIN(b, emit_dims(b, x, 0, -1), emit_list(b, LIST(length / block, block)));
  value *y = onnx_dequantize(c, emit_reshape_to(b, x, shape), per_block, scales->info.dtype);
  return emit_reshape_to(b, y, emit_shape(b, x));
}

const onnx_operator onnx_quantize_operators[] = {
    {"DequantizeLinear", lower_dequantize},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"QuantizeLinear", lower_quantize},
    {"com.microsoft.DequantizeLinear", lower_dequantize},
    {"com.microsoft.GatherBlockQuantized", lower_gather_blocks},
    {"com.microsoft.MatMulNBits", lower_matmul_nbits},
    {"com.microsoft.QuantizeLinear", lower_quantize},
    {0},
};
