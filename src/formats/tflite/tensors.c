/* The types, shapes and constant data of a TFLite file's tensors. */
#include <string.h>

#include "formats/tflite/file.h"
#include "formats/tflite/lowerings.h"
#include "graph/element.h"

enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum {
  QUANTIZATION_SCALES = 2,
  QUANTIZATION_ZERO_POINTS,
  QUANTIZATION_DETAILS_TAG,
  QUANTIZATION_DETAILS,
  QUANTIZATION_AXIS,
};
enum { DETAILS_NONE, DETAILS_BLOCKWISE = 2 };
enum { BLOCKWISE_SCALES, BLOCKWISE_ZERO_POINTS, BLOCKWISE_SIZE, BLOCKWISE_SHAPE };

typedef struct tensor_type {
  linnet_dtype dtype;
  bool is_complex, is_resource;
  const char *unsupported;
} tensor_type;

static const tensor_type tensor_types[] = {
    [0] = {LINNET_FLOAT32},
    [1] = {LINNET_FLOAT16},
    [2] = {LINNET_INT32},
    [3] = {LINNET_UINT8},
    [4] = {LINNET_INT64},
    [5] = {.unsupported = "string tensors are not supported"},
    [6] = {LINNET_BOOL},
    [7] = {LINNET_INT16},
    [8] = {LINNET_FLOAT32, .is_complex = true},
    [9] = {LINNET_INT8},
    [10] = {LINNET_FLOAT64},
    [11] = {LINNET_FLOAT64, .is_complex = true},
    [12] = {LINNET_UINT64},
    [13] = {.is_resource = true},
    [14] = {.unsupported = "variant tensors, such as tensor lists, are not supported"},
    [15] = {LINNET_UINT32},
    [16] = {LINNET_UINT16},
    [17] = {LINNET_INT4},
    [18] = {LINNET_BFLOAT16},
    [19] = {LINNET_INT2},
    [20] = {LINNET_UINT4},
    [21] = {LINNET_FLOAT8_E4M3FN},
    [22] = {LINNET_FLOAT8_E5M2},
};

/* Declarations */

static void declare_type(declaration *declared) {
  int64_t code = flat_integer(declared->table, TENSOR_TYPE, LINNET_UINT8, 0);
  if (code >= COUNT_OF(tensor_types)) {
    declared->unsupported = "a tensor's type is newer than Linnet";
    return;
  }
  declared->fixed.dtype = tensor_types[code].dtype;
  declared->is_complex = tensor_types[code].is_complex;
  declared->is_resource = tensor_types[code].is_resource;
  declared->unsupported = tensor_types[code].unsupported;
}

static void declare_shape(declaration *declared) {
  flat_vector shape = flat_numbers(declared->table, TENSOR_SHAPE, LINNET_INT32);
  flat_vector signature = flat_numbers(declared->table, TENSOR_SHAPE_SIGNATURE, LINNET_INT32);
  if (shape.count > MAX_RANK - declared->is_complex) {
    declared->unsupported = "a tensor has more than 8 axes";
    return;
  }
  declared->has_signature = signature.count == shape.count && shape.count > 0;
  declared->info.rank = declared->fixed.rank = shape.count;
  for (int axis = 0; axis < shape.count; axis++) {
    int64_t size = flat_integer_at(shape, axis);
    bool varies = size < 0 || (declared->has_signature && flat_integer_at(signature, axis) < 0);
    declared->fixed.dims[axis] = size < 0 ? 1 : size;
    declared->info.dims[axis] = varies ? LINNET_DYNAMIC : size;
  }
}

static int32_t zero_point_at(flat_vector zero_points, int index) {
  if (zero_points.count == 0)
    return 0;
  int64_t zero_point = flat_integer_at(zero_points, zero_points.count == 1 ? 0 : index);
  return (int32_t)clamp_i64(zero_point, INT32_MIN, INT32_MAX);
}

static linnet_status declare_zero_points(tflite_file *file, flat_vector zero_points,
                                         linnet_quantization *q) {
  int32_t *own;
  TRY_NEW(own, file->net->arena, q->count, &file->error);
  for (int i = 0; i < q->count; i++) {
    own[i] = zero_point_at(zero_points, i);
    if (own[i] != 0)
      q->zero_points = own;
  }
  return LINNET_OK;
}

static linnet_status declare_quantization(tflite_file *file, declaration *declared) {
  flat_table table = flat_child(declared->table, TENSOR_QUANTIZATION);
  int64_t details = flat_integer(table, QUANTIZATION_DETAILS_TAG, LINNET_UINT8, DETAILS_NONE);
  if (details != DETAILS_NONE && details != DETAILS_BLOCKWISE)
    declared->unsupported = "custom and multi-axis quantization are not supported";

  flat_vector scales = flat_numbers(table, QUANTIZATION_SCALES, LINNET_FLOAT32);
  flat_vector zero_points = flat_numbers(table, QUANTIZATION_ZERO_POINTS, LINNET_INT64);
  linnet_quantization *q = &declared->fixed.quantization;
  if (scales.count == 0 || details != DETAILS_NONE || !dtype_is_integer(declared->fixed.dtype))
    return LINNET_OK;
  if (scales.count == 1) {
    q->scale = (float)element_get(LINNET_FLOAT32, scales.data, 0);
    q->zero_point = q->scale != 0 ? zero_point_at(zero_points, 0) : 0;
    return LINNET_OK;
  }

  q->count = scales.count;
  q->scales = arena_copy(file->net->arena, scales.data, (size_t)scales.count * sizeof(float));
  if (!q->scales)
    return budget_exhausted(file->net->arena->budget, &file->error);
  if (zero_points.count != scales.count ||
      !bytes_are_zero(zero_points.data, (size_t)zero_points.count * sizeof(int64_t)))
    TRY(declare_zero_points(file, zero_points, q));
  /* Converters have given a depthwise bias the axis of its filter. */
  if (declared->fixed.rank > 1)
    q->axis = (int)flat_integer(table, QUANTIZATION_AXIS, LINNET_INT32, 0);
  return LINNET_OK;
}

linnet_status tflite_declare(tflite_file *file, flat_table table, declaration *declared) {
  *declared = (declaration){.table = table, .variable = NO_VARIABLE};
  declared->name = flat_string(table, TENSOR_NAME, file->net->arena);
  if (!declared->name)
    return budget_exhausted(file->scratch.budget, &file->error);
  declare_type(declared);
  declare_shape(declared);
  TRY(declare_quantization(file, declared));
  declared->info = info_with_type(&declared->info, &declared->fixed);
  if (flat_integer(table, TENSOR_EXTERNAL_BUFFER, LINNET_UINT32, 0) != 0)
    declared->unsupported = "weights in a separate file are not supported";

  int64_t byte_limit = file->scratch.budget->limits.tensor_bytes;
  linnet_status status = info_validate(&declared->fixed, byte_limit, &file->error);
  if (status == LINNET_OK)
    return LINNET_OK;
  return error_prefix(&file->error, status == LINNET_ERROR_ARGUMENT ? LINNET_ERROR_MODEL : status,
                      "tensor %s: ", quoted(declared->name).chars);
}

/* Constants */

const uint8_t *tflite_buffer(tflite_file *file, int64_t index, int64_t *size) {
  *size = 0;
  if (index == 0 && file->buffers.count == 0)
    return NULL;
  flat_table buffer = flat_table_at(file->buffers, index);
  int64_t offset = flat_integer(buffer, BUFFER_OFFSET, LINNET_INT64, 0);
  /* An offset of 1 is a placeholder. */
  if (offset == 0 || offset == 1) {
    flat_vector data = flat_numbers(buffer, BUFFER_DATA, LINNET_UINT8);
    *size = data.count;
    return data.data;
  }
  int64_t outer_size = flat_integer(buffer, BUFFER_SIZE, LINNET_INT64, 0);
  const uint8_t *bytes = flatbuffer_span(&file->bytes, offset, outer_size);
  *size = bytes ? outer_size : 0;
  return bytes;
}

static bool is_packed(linnet_dtype dtype) {
  return dtype_is_integer(dtype) && dtype_bits(dtype) < 8;
}

/* Elements fill each byte from its low bits up. */
static void widen(linnet_dtype dtype, const uint8_t *packed, int64_t count, uint8_t *wide) {
  int bits = dtype_bits(dtype);
  int sign_bit = dtype_is_signed(dtype) ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; i++) {
    int stored = packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
    wide[i] = (uint8_t)((stored ^ sign_bit) - sign_bit);
  }
}

/* A constant's shape as it is stored: narrow integers widen to the bytes that the kernels take. */
static tensor_info stored_info(const declaration *declared) {
  tensor_info info = declared->fixed;
  if (is_packed(info.dtype))
    info.dtype = dtype_is_signed(info.dtype) ? LINNET_INT8 : LINNET_UINT8;
  if (declared->is_complex)
    info.dims[info.rank++] = 2;
  return info;
}

static void fill(builder *b, const declaration *declared, const uint8_t *bytes, int64_t size,
                 constant *c) {
  linnet_dtype dtype = declared->fixed.dtype;
  flat_table sparsity = flat_child(declared->table, TENSOR_SPARSITY);
  if (flat_exists(sparsity)) {
    memset(c->plain, 0, c->size);
    int64_t count = size / (int64_t)linnet_dtype_size(dtype);
    if (is_packed(dtype) || declared->is_complex)
      builder_fail(b, LINNET_ERROR_UNSUPPORTED, "sparse weights of this type are not supported");
    else if (!tflite_densify(sparsity, &declared->fixed, bytes, count, c->plain))
      builder_fail(b, LINNET_ERROR_MODEL, "the indices of the sparse tensor %s do not fit it",
                   quoted(declared->name).chars);
  } else if (is_packed(dtype)) {
    widen(dtype, bytes, (int64_t)c->size, c->plain);
  } else if (c->size > 0) {
    memcpy(c->plain, bytes, c->size);
  }
  uint8_t *flags = c->plain;
  for (size_t i = 0; dtype == LINNET_BOOL && i < c->size; i++)
    flags[i] = flags[i] != 0;
}

/* NULL if the file has no data for the tensor, and on failure. */
static constant *load(scope *s, declaration *declared, const tensor_info *info) {
  int64_t index = flat_integer(declared->table, TENSOR_BUFFER, LINNET_UINT32, 0);
  int64_t size = 0;
  const uint8_t *bytes = tflite_buffer(s->file, index, &size);
  bool is_sparse = flat_exists(flat_child(declared->table, TENSOR_SPARSITY));
  int64_t needed = (int64_t)info_bytes(info);
  if (is_packed(declared->fixed.dtype))
    needed = ceil_div(needed * dtype_bits(declared->fixed.dtype), 8);
  if (size < needed && !is_sparse) {
    if (size > 0)
      builder_fail(s->builder, LINNET_ERROR_MODEL,
                   "tensor %s is %s, but has only %" PRId64 " bytes of data",
                   quoted(declared->name).chars, info_phrase(&declared->fixed).chars, size);
    return NULL;
  }

  bool is_verbatim = size > 0 && size == needed && !is_sparse &&
                     !is_packed(declared->fixed.dtype) && info->dtype != LINNET_BOOL;
  constant **c = is_verbatim ? &s->file->buffer_constants[index] : &declared->unpacked;
  if (!*c && is_verbatim)
    *c = loans_add_plain(s->file->source->loans, bytes, (size_t)size);
  else if (!*c && (*c = constant_create(s->file->net->arena, info_bytes(info))))
    fill(s->builder, declared, bytes, size, *c);
  if (!*c)
    builder_out_of_memory(s->builder);
  return *c;
}

/* NULL if the file has no data for the tensor. */
static value *emit_stored(scope *s, int index) {
  tflite_file *file = s->file;
  declaration *declared = &s->subgraph->tensors[index];
  tensor_info info = stored_info(declared);
  constant *c = load(s, declared, &info);
  if (!c)
    return NULL;
  value *stored = emit_shared(s->builder, &info, c);
  kept_constant *kept =
      arena_grow(&file->scratch, file->constants, file->constant_count, sizeof *kept);
  if (!kept)
    return builder_out_of_memory(s->builder);
  if (s->builder->status == LINNET_OK) {
    stored->name = declared->name;
    kept[file->constant_count++] = (kept_constant){s->builder->graph, stored};
    file->constants = kept;
  }
  return stored;
}

/* One number for each block, as a float32 column. */
static value *block_parameters(scope *s, int64_t index) {
  builder *b = s->builder;
  bool exists = index >= 0 && index < s->subgraph->tensor_count;
  value *stored = exists ? emit_stored(s, (int)index) : NULL;
  if (!stored)
    return builder_fail(b, LINNET_ERROR_MODEL, "the scales of a tensor's blocks are missing");
  return emit_reshape(b, emit_cast(b, tflite_stored(b, stored), LINNET_FLOAT32), LIST(-1, 1));
}

/* Weights in which each run along the last axis has its own scale become float32. */
static value *dequantize_blocks(scope *s, value *stored, flat_table blockwise) {
  builder *b = s->builder;
  int64_t size = flat_integer(blockwise, BLOCKWISE_SIZE, LINNET_INT32, 0);
  if (size < 1 || flat_numbers(blockwise, BLOCKWISE_SHAPE, LINNET_INT32).count > 0)
    return builder_fail(b, LINNET_ERROR_UNSUPPORTED, "blocks must lie along the last axis alone");
  value *blocks = emit_reshape(b, emit_cast(b, stored, LINNET_FLOAT32), LIST(-1, size));
  int64_t zero_points = flat_integer(blockwise, BLOCKWISE_ZERO_POINTS, LINNET_INT32, 0);
  if (zero_points >= 0)
    blocks = minus(b, blocks, block_parameters(s, zero_points));
  value *scales = block_parameters(s, flat_integer(blockwise, BLOCKWISE_SCALES, LINNET_INT32, 0));
  return emit_reshape_to(b, times(b, blocks, scales), emit_shape(b, stored));
}

slot tflite_constant(scope *s, int index) {
  const declaration *declared = &s->subgraph->tensors[index];
  slot result = {.value = emit_stored(s, index), .handle = NO_VARIABLE};
  flat_table quantization = flat_child(declared->table, TENSOR_QUANTIZATION);
  if (!result.value)
    return result;
  if (flat_integer(quantization, QUANTIZATION_DETAILS_TAG, LINNET_UINT8, 0) == DETAILS_BLOCKWISE)
    result.value =
        dequantize_blocks(s, result.value, flat_child(quantization, QUANTIZATION_DETAILS));
  if (declared->is_complex) {
    result.imaginary = tflite_part(s->builder, result.value, 1);
    result.value = tflite_part(s->builder, result.value, 0);
  }
  return result;
}

void tflite_drop_unused_constants(tflite_file *file) {
  for (int i = 0; i < file->constant_count; i++)
    if (!file->constants[i].value->uses)
      value_drop_unused(file->constants[i].graph, file->constants[i].value);
}
