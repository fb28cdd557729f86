#include "graph/element.h"

#include <math.h>
#include <string.h>

typedef enum number_kind { SIGNED, UNSIGNED, BOOLEAN, FLOATING } number_kind;

/* Which bit patterns of a float type are not finite numbers. */
typedef enum special_values {
  NO_SPECIALS,
  IEEE_SPECIALS,    /* the largest exponent holds the infinities and the NaNs */
  NAN_IS_ALL_ONES,  /* no infinities */
  NAN_IS_MINUS_ZERO /* no infinities */
} special_values;

typedef struct element_type {
  const char *name;
  number_kind kind;
  int bits;
  int mantissa_bits, exponent_bias;
  special_values specials;
} element_type;

static const element_type element_types[LINNET_DTYPE_COUNT] = {
    [LINNET_FLOAT32] = {"float32", FLOATING, 32, 23, 127, IEEE_SPECIALS},
    [LINNET_FLOAT16] = {"float16", FLOATING, 16, 10, 15, IEEE_SPECIALS},
    [LINNET_BFLOAT16] = {"bfloat16", FLOATING, 16, 7, 127, IEEE_SPECIALS},
    [LINNET_FLOAT64] = {"float64", FLOATING, 64, 52, 1023, IEEE_SPECIALS},
    [LINNET_INT8] = {"int8", SIGNED, 8},
    [LINNET_UINT8] = {"uint8", UNSIGNED, 8},
    [LINNET_INT16] = {"int16", SIGNED, 16},
    [LINNET_UINT16] = {"uint16", UNSIGNED, 16},
    [LINNET_INT32] = {"int32", SIGNED, 32},
    [LINNET_UINT32] = {"uint32", UNSIGNED, 32},
    [LINNET_INT64] = {"int64", SIGNED, 64},
    [LINNET_UINT64] = {"uint64", UNSIGNED, 64},
    [LINNET_BOOL] = {"bool", BOOLEAN, 1},
    [LINNET_INT4] = {"int4", SIGNED, 4},
    [LINNET_UINT4] = {"uint4", UNSIGNED, 4},
    [LINNET_INT2] = {"int2", SIGNED, 2},
    [LINNET_UINT2] = {"uint2", UNSIGNED, 2},
    [LINNET_FLOAT8_E4M3FN] = {"float8_e4m3fn", FLOATING, 8, 3, 7, NAN_IS_ALL_ONES},
    [LINNET_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", FLOATING, 8, 3, 8, NAN_IS_MINUS_ZERO},
    [LINNET_FLOAT8_E5M2] = {"float8_e5m2", FLOATING, 8, 2, 15, IEEE_SPECIALS},
    [LINNET_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", FLOATING, 8, 2, 16, NAN_IS_MINUS_ZERO},
    [LINNET_FLOAT4_E2M1FN] = {"float4_e2m1fn", FLOATING, 4, 1, 1, NO_SPECIALS},
};

/* So that a run of one of the common types compiles to a loop with no choices left in it. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Bit patterns */

SPECIALISED size_t size_of(const element_type *type) { return (size_t)(type->bits + 7) / 8; }
SPECIALISED uint64_t all_bits(const element_type *type) { return UINT64_MAX >> (64 - type->bits); }
SPECIALISED uint64_t sign_bit(const element_type *type) { return UINT64_C(1) << (type->bits - 1); }

/* Linnet runs on little-endian machines, where an element is the low bytes of a wider integer. */
SPECIALISED uint64_t pattern_get(const element_type *type, const void *data, int64_t index) {
  uint64_t pattern = 0;
  switch (size_of(type)) {
  case 1: memcpy(&pattern, (const char *)data + index, 1); break;
  case 2: memcpy(&pattern, (const char *)data + index * 2, 2); break;
  case 4: memcpy(&pattern, (const char *)data + index * 4, 4); break;
  default: memcpy(&pattern, (const char *)data + index * 8, 8); break;
  }
  return type->kind == BOOLEAN ? pattern != 0 : pattern & all_bits(type);
}

SPECIALISED void pattern_set(const element_type *type, void *data, int64_t index,
                             uint64_t pattern) {
  pattern = type->kind == BOOLEAN ? pattern != 0 : pattern & all_bits(type);
  switch (size_of(type)) {
  case 1: memcpy((char *)data + index, &pattern, 1); break;
  case 2: memcpy((char *)data + index * 2, &pattern, 2); break;
  case 4: memcpy((char *)data + index * 4, &pattern, 4); break;
  default: memcpy((char *)data + index * 8, &pattern, 8); break;
  }
}

typedef union double_pattern {
  double number;
  uint64_t pattern;
} double_pattern;

typedef union float_pattern {
  float number;
  uint32_t pattern;
} float_pattern;

SPECIALISED double power_of_two(int exponent) {
  return (double_pattern){.pattern = (uint64_t)(exponent + 1023) << 52}.number;
}

/* Floats narrower than 32 bits */

SPECIALISED uint64_t largest_finite_pattern(const element_type *type) {
  uint64_t all_ones = sign_bit(type) - 1;
  if (type->specials == IEEE_SPECIALS)
    return all_ones - (UINT64_C(1) << type->mantissa_bits);
  return all_ones - (type->specials == NAN_IS_ALL_ONES);
}

SPECIALISED double minifloat_decode(const element_type *type, uint64_t pattern) {
  uint64_t magnitude = pattern & (sign_bit(type) - 1);
  uint64_t largest = largest_finite_pattern(type);
  if (type->specials == NAN_IS_MINUS_ZERO && pattern == sign_bit(type))
    return NAN;
  double_pattern result;
  if (magnitude > largest)
    result.number = type->specials == IEEE_SPECIALS && magnitude == largest + 1 ? INFINITY : NAN;
  else if (magnitude >> type->mantissa_bits == 0)
    result.number = (int)magnitude * power_of_two(1 - type->exponent_bias - type->mantissa_bits);
  else
    result.pattern =
        (magnitude << (52 - type->mantissa_bits)) + ((uint64_t)(1023 - type->exponent_bias) << 52);
  result.pattern |= pattern >> (type->bits - 1) << 63;
  return result.number;
}

/* The pattern that stands for NaN, or for a number that is too large. */
static uint64_t minifloat_special(const element_type *type, uint64_t sign, bool is_nan) {
  uint64_t largest = largest_finite_pattern(type);
  uint64_t quiet_bit = UINT64_C(1) << (type->mantissa_bits - 1);
  switch (type->specials) {
  case IEEE_SPECIALS: return sign | (largest + 1) | (is_nan ? quiet_bit : 0);
  case NAN_IS_ALL_ONES: return sign | (largest + 1);
  case NAN_IS_MINUS_ZERO: return sign_bit(type);
  default: return is_nan ? sign ^ sign_bit(type) : sign | largest;
  }
}

static uint64_t minifloat_encode(const element_type *type, double number) {
  uint64_t sign = signbit(number) ? sign_bit(type) : 0;
  if (!isfinite(number))
    return minifloat_special(type, sign, isnan(number));
  int least_exponent = 1 - type->exponent_bias;
  int exponent = (int)((double_pattern){fabs(number)}.pattern >> 52) - 1023;
  exponent = (int)clamp_i64(exponent, least_exponent, 1000);
  /* The leading one of a normal number, and any carry out of rounding, add to the exponent. */
  double steps = rint(fabs(number) * power_of_two(type->mantissa_bits - exponent));
  uint64_t magnitude =
      ((uint64_t)(exponent - least_exponent) << type->mantissa_bits) + (uint64_t)steps;
  if (magnitude > largest_finite_pattern(type))
    return minifloat_special(type, sign, false);
  return magnitude == 0 && type->specials == NAN_IS_MINUS_ZERO ? 0 : sign | magnitude;
}

/* Any type */

SPECIALISED int64_t integer_decode(const element_type *type, uint64_t pattern) {
  return (int64_t)(type->kind == SIGNED ? (pattern ^ sign_bit(type)) - sign_bit(type) : pattern);
}

SPECIALISED uint64_t integer_encode(const element_type *type, double number) {
  bool is_signed = type->kind == SIGNED;
  double limit = power_of_two(type->bits - is_signed);
  number = rint(number);
  if (number >= limit)
    return all_bits(type) >> is_signed;
  if (number < 0 && is_signed)
    return (uint64_t)(int64_t)(number < -limit ? -limit : number);
  return number > 0 ? (uint64_t)number : 0;
}

SPECIALISED double decode(const element_type *type, uint64_t pattern) {
  if (type->kind == SIGNED)
    return (double)integer_decode(type, pattern);
  if (type->kind != FLOATING)
    return (double)pattern;
  if (type->bits == 32)
    return (float_pattern){.pattern = (uint32_t)pattern}.number;
  if (type->bits == 64)
    return (double_pattern){.pattern = pattern}.number;
  return minifloat_decode(type, pattern);
}

SPECIALISED uint64_t encode(const element_type *type, double number) {
  if (type->kind == BOOLEAN)
    return number != 0;
  if (type->kind != FLOATING)
    return integer_encode(type, number);
  if (type->bits == 32)
    return (float_pattern){(float)number}.pattern;
  if (type->bits == 64)
    return (double_pattern){number}.pattern;
  return minifloat_encode(type, number);
}

const char *linnet_dtype_name(linnet_dtype dtype) {
  return (unsigned)dtype < LINNET_DTYPE_COUNT ? element_types[dtype].name : NULL;
}

size_t linnet_dtype_size(linnet_dtype dtype) {
  return (unsigned)dtype < LINNET_DTYPE_COUNT ? size_of(&element_types[dtype]) : 0;
}

bool dtype_is_float(linnet_dtype dtype) { return element_types[dtype].kind == FLOATING; }
bool dtype_is_integer(linnet_dtype dtype) { return !dtype_is_float(dtype) && dtype != LINNET_BOOL; }
bool dtype_is_signed(linnet_dtype dtype) {
  return element_types[dtype].kind == SIGNED || dtype_is_float(dtype);
}
int dtype_bits(linnet_dtype dtype) { return element_types[dtype].bits; }

double dtype_highest(linnet_dtype dtype) {
  const element_type *type = &element_types[dtype];
  if (type->kind == FLOATING)
    return decode(type, largest_finite_pattern(type));
  return (double)(all_bits(type) >> (type->kind == SIGNED));
}

double dtype_lowest(linnet_dtype dtype) {
  if (dtype_is_float(dtype))
    return -dtype_highest(dtype);
  return dtype_is_signed(dtype) ? -power_of_two(dtype_bits(dtype) - 1) : 0;
}

SPECIALISED void run_get(linnet_dtype dtype, const void *data, int64_t first, int64_t step,
                         int64_t count, double *numbers) {
  const element_type *type = &element_types[dtype];
  for (int64_t i = 0; i < count; i++)
    numbers[i] = decode(type, pattern_get(type, data, first + i * step));
}

SPECIALISED void run_set(linnet_dtype dtype, void *data, int64_t first, int64_t step, int64_t count,
                         const double *numbers) {
  const element_type *type = &element_types[dtype];
  for (int64_t i = 0; i < count; i++)
    pattern_set(type, data, first + i * step, encode(type, numbers[i]));
}

void elements_get(linnet_dtype dtype, const void *data, int64_t first, int64_t step, int64_t count,
                  double *numbers) {
  switch (dtype) {
  case LINNET_FLOAT32: run_get(LINNET_FLOAT32, data, first, step, count, numbers); break;
  case LINNET_FLOAT16: run_get(LINNET_FLOAT16, data, first, step, count, numbers); break;
  case LINNET_INT8: run_get(LINNET_INT8, data, first, step, count, numbers); break;
  default: run_get(dtype, data, first, step, count, numbers); break;
  }
}

void elements_set(linnet_dtype dtype, void *data, int64_t first, int64_t step, int64_t count,
                  const double *numbers) {
  switch (dtype) {
  case LINNET_FLOAT32: run_set(LINNET_FLOAT32, data, first, step, count, numbers); break;
  case LINNET_INT8: run_set(LINNET_INT8, data, first, step, count, numbers); break;
  default: run_set(dtype, data, first, step, count, numbers); break;
  }
}

double element_get(linnet_dtype dtype, const void *data, int64_t index) {
  double number;
  elements_get(dtype, data, index, 1, 1, &number);
  return number;
}

void element_set(linnet_dtype dtype, void *data, int64_t index, double number) {
  elements_set(dtype, data, index, 1, 1, &number);
}

int64_t element_get_integer(linnet_dtype dtype, const void *data, int64_t index) {
  const element_type *type = &element_types[dtype];
  return integer_decode(type, pattern_get(type, data, index));
}

void element_set_integer(linnet_dtype dtype, void *data, int64_t index, int64_t number) {
  pattern_set(&element_types[dtype], data, index, (uint64_t)number);
}

int64_t element_channel(const tensor_info *info, int64_t index) {
  const linnet_quantization *q = &info->quantization;
  if (info->rank == 1 && index < q->count) /* as in a bias, without the slow divisions */
    return index;
  return q->count > 0 ? index / info_product(info, q->axis + 1, info->rank) % q->count : 0;
}

double element_get_real(const tensor_info *info, const void *data, int64_t index) {
  double number = element_get(info->dtype, data, index);
  if (!info_is_quantized(info))
    return number;
  const linnet_quantization *q = &info->quantization;
  int64_t channel = element_channel(info, index);
  return (number - quantization_zero_point(q, channel)) * quantization_scale(q, channel);
}

void element_set_real(const tensor_info *info, void *data, int64_t index, double real) {
  if (info_is_quantized(info)) {
    const linnet_quantization *q = &info->quantization;
    int64_t channel = element_channel(info, index);
    real = quantized_number(real / quantization_scale(q, channel),
                            quantization_zero_point(q, channel));
  }
  element_set(info->dtype, data, index, real);
}

double linnet_tensor_get(const linnet_tensor *t, int64_t index) {
  return element_get_real(&t->info, t->data, index);
}

void linnet_tensor_set(const linnet_tensor *t, int64_t index, double real) {
  element_set_real(&t->info, t->data, index, real);
}
