/* The elementwise kernels: a table row and an expression for each, over the loops of
 * elementwise_loops.h. */
#include "backends/cpu/kernels/elementwise.h"

#include "backends/cpu/kernels/elementwise_loops.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/rare_functions.h"
#include "base/checked.h"

/* Helpers of the expressions */

SIMD_INLINE vfloat sign(vfloat x) {
  return vfloat_select(vfloat_abs(x) > 0, vfloat_copy_sign(vfloat_splat(1), x), x);
}

SIMD_INLINE vfloat hard_swish(vfloat x) {
  x = at_least(-3, x);
  return x * at_most(1, (x + 3) * (1.0F / 6));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
SIMD_INLINE vfloat gelu_tanh(vfloat x) {
  return times_sigmoid(x, x * POLYNOMIAL(x * x, 0.0713548163F, 1.59576912F));
}

SIMD_INLINE vfloat softplus(vfloat x) {
  return at_least(0, x) + log1p_near_zero(quick_exp(-vfloat_abs(x)));
}

/* tanh(log(1 + e)) is w / (w + 2), where w = e (e + 2). */
SIMD_INLINE vfloat mish(vfloat x) {
  vfloat e = quick_exp(at_most(20, x)), w = e * (e + 2);
  return x * (w / (w + 2));
}

SIMD_INLINE vint saturated_int32(vfloat x) {
  vint whole = vfloat_to_int((vfloat)((vint)within(-0x1p31F, 0x1.fffffep30F, x) & (x == x)));
  return vint_select(x >= 0x1p31F, vint_splat(INT32_MAX), whole);
}

/* `sign` is the top bit of a signed type, or 0. */
SIMD_INLINE vfloat dequantized(vint stored, int32_t sign, vfloat scale, vfloat zero_point) {
  return (vint_to_float(stored ^ sign) - (zero_point + (float)sign)) * scale;
}

SIMD_INLINE vfloat zero_if_nan(vfloat x) { return (vfloat)((vint)x & (x == x)); }

/* Rounds toward zero. */
SIMD_INLINE vfloat saturated(vfloat x, vfloat low, vfloat high, size_t size) {
  return lanes_of_whole(vfloat_clamp(zero_if_nan(x), low, high), size);
}

/* NaN stands for real zero. */
SIMD_INLINE vfloat quantized(vfloat x, float low, size_t size, vfloat scale, vfloat zero_point) {
  vfloat steps = vfloat_clamp(zero_if_nan(x) / scale, low - zero_point,
                              low + (size == 1 ? 255 : 65535) - zero_point);
  return (vfloat)((vfloat_round_to_int(steps) + vfloat_to_int(zero_point)) &
                  (size == 1 ? 0xff : 0xffff));
}

/* The number `bits` says which to invert of each 16. */
SIMD_INLINE vshort flipped(vfloat x, vfloat bits) {
  return (vshort)((vuint)x ^ (vuint)vfloat_to_int(bits) * 0x10001);
}

SIMD_INLINE vshort vshort_least(vshort a, vshort b) { return b ^ ((a ^ b) & (a < b)); }

SIMD_INLINE vfloat from_float16(vint bits) {
  uint16_t halves[LANES];
  vint_store_16(halves, bits);
  return vfloat_load_f16(halves);
}

SIMD_INLINE vint to_float16(vfloat x) {
  uint16_t halves[LANES];
  vfloat_store_f16(halves, x);
  return vint_load_u16(halves);
}

/* Integer division gives 0 for a divisor of 0, and wraps where it would overflow. */
static inline int64_t quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static inline int64_t truncated_rest(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

static inline bool was_rounded_up(int64_t a, int64_t b) {
  return truncated_rest(a, b) != 0 && (a < 0) != (b < 0);
}

static inline float bits_as_float(int64_t bits) {
  float real;
  memcpy(&real, &(int32_t){(int32_t)bits}, sizeof real);
  return real;
}

/* From the bits of a float, with no branch, so that the compiler vectorizes it. */
static inline int64_t saturated_int64(int64_t bits) {
  enum { BITS_OF_2_TO_63 = 0x5f000000, BITS_OF_INFINITY = 0x7f800000 };
  int64_t size = bits & INT32_MAX;
  int64_t fits = -(size < BITS_OF_2_TO_63), is_number = -(size <= BITS_OF_INFINITY);
  return (int64_t)bits_as_float(bits & fits) | (~fits & is_number & (INT64_MAX ^ bits >> 63));
}

static inline int64_t float_bits(float real) {
  int32_t bits;
  memcpy(&bits, &real, sizeof bits);
  return bits;
}

/* The tables. A vector expression sees its operands as floats x, y, z, as integers i, j, and as
 * integers that wrap, u and v. A scalar one sees a, b, c, and u and v likewise. */

#define FLOAT_UNARY(X)                                                                             \
  X(IDENTITY, x)                                                                                   \
  X(ABS, vfloat_abs(x))                                                                            \
  X(NEGATE, -x)                                                                                    \
  X(SIGN, sign(x))                                                                                 \
  X(FLOOR, vfloat_floor(x))                                                                        \
  X(CEIL, vfloat_ceil(x))                                                                          \
  X(ROUND, vfloat_round(x))                                                                        \
  X(SQUARE, (x * x))                                                                               \
  X(SQRT, vfloat_sqrt(x))                                                                          \
  X(RSQRT, 1 / vfloat_sqrt(x))                                                                     \
  X(RECIPROCAL, 1 / x)                                                                             \
  X(EXP, vfloat_exp(x))                                                                            \
  X(LOG, vfloat_log(x))                                                                            \
  X(ERF, vfloat_erf(x))                                                                            \
  X(SIN, sine(x, 0, sinf))                                                                         \
  X(COS, sine(x, 1, cosf))                                                                         \
  X(TANH, vfloat_tanh(x))                                                                          \
  X(RELU, at_least(0, x))                                                                          \
  X(CLAMP, vfloat_clamp(x, alpha, beta))                                                           \
  X(LEAKY_RELU, vfloat_select(x < 0, alpha * x, x))                                                \
  X(ELU, vfloat_select(x < 0, alpha * vfloat_expm1(within(-20, 0, x)), x))                         \
  X(SIGMOID, vfloat_sigmoid(x))                                                                    \
  X(HARD_SIGMOID, within(0, 1, vfloat_fma(alpha, x, beta)))                                        \
  X(HARD_SWISH, hard_swish(x))                                                                     \
  X(SILU, times_sigmoid(x, x))                                                                     \
  X(GELU, vfloat_gelu(x))                                                                          \
  X(GELU_TANH, gelu_tanh(x))                                                                       \
  X(SOFTPLUS, softplus(x))                                                                         \
  X(MISH, mish(x))                                                                                 \
  X(IS_NAN, -(x != x))

#define SLOW_FLOAT_UNARY(X)                                                                        \
  X(TAN, tangent(x))                                                                               \
  X(ASIN, arcsine(x))                                                                              \
  X(ACOS, arccosine(x))                                                                            \
  X(ATAN, arctangent(x))                                                                           \
  X(SINH, hyperbolic_sine(x))                                                                      \
  X(COSH, hyperbolic_cosine(x))                                                                    \
  X(ASINH, inverse_hyperbolic_sine(x))                                                             \
  X(ACOSH, inverse_hyperbolic_cosine(x))                                                           \
  X(ATANH, inverse_hyperbolic_tangent(x))

/* A formula gets the two that are missing by swapping the operands. */
#define COMPARISONS(X, left, right, truth)                                                         \
  X(EQUAL, truth(left == right))                                                                   \
  X(NOT_EQUAL, truth(left != right))                                                               \
  X(LESS, truth(left < right))                                                                     \
  X(LESS_EQUAL, truth(left <= right))

#define FLOAT_BINARY(X)                                                                            \
  X(ADD, x + y)                                                                                    \
  X(SUBTRACT, x - y)                                                                               \
  X(MULTIPLY, (x * y))                                                                             \
  X(DIVIDE, x / y)                                                                                 \
  X(MINIMUM, vfloat_minimum(x, y))                                                                 \
  X(MAXIMUM, vfloat_maximum(x, y))                                                                 \
  X(SQUARED_DIFFERENCE, (x - y) * (x - y))                                                         \
  X(PRELU, vfloat_select(x < 0, x * y, x))                                                         \
  COMPARISONS(X, x, y, -)

#define SLOW_FLOAT_BINARY(X)                                                                       \
  X(FLOOR_DIVIDE, floored_quotient(x, y))                                                          \
  X(MODULO, real_modulo(x, y))                                                                     \
  X(REMAINDER, real_remainder(x, y))                                                               \
  X(POWER, power(x, y))                                                                            \
  X(ATAN2, angle(x, y))

#define WRAPPING_UNARY(X)                                                                          \
  X(NEGATE, 0 - u)                                                                                 \
  X(SQUARE, (u * u))                                                                               \
  X(NOT, ~u)

#define WRAPPING_BINARY(X)                                                                         \
  X(ADD, u + v)                                                                                    \
  X(SUBTRACT, u - v)                                                                               \
  X(MULTIPLY, (u * v))                                                                             \
  X(AND, (u & v))                                                                                  \
  X(OR, u | v)                                                                                     \
  X(XOR, u ^ v)

#define INT32_DIVISIONS(X)                                                                         \
  X(DIVIDE, vint_quotient(i, j))                                                                   \
  X(FLOOR_DIVIDE, vint_floored_quotient(i, j))                                                     \
  X(REMAINDER, vint_remainder(i, j))                                                               \
  X(MODULO, vint_modulo(i, j))

#define INT64_DIVISIONS(X)                                                                         \
  X(DIVIDE, quotient(a, b))                                                                        \
  X(FLOOR_DIVIDE, quotient(a, b) - was_rounded_up(a, b))                                           \
  X(REMAINDER, truncated_rest(a, b))                                                               \
  X(MODULO, truncated_rest(a, b) + (was_rounded_up(a, b) ? b : 0))

#define INT32_SHIFTS(X)                                                                            \
  X(SHIFT_LEFT, (vint)(u << (v & 31)) & (v < 32))                                                  \
  X(SHIFT_RIGHT, i >> vint_select(v < 32, j, vint_splat(31)))

#define INT64_SHIFTS(X)                                                                            \
  X(SHIFT_LEFT, v < 64 ? u << v : 0)                                                               \
  X(SHIFT_RIGHT, a >> (v < 64 ? v : 63))

#define INT32_UNARY(X)                                                                             \
  WRAPPING_UNARY(X)                                                                                \
  X(ABS, vint_max(i, (vint)(0 - u)))                                                               \
  X(RELU, vint_max(i, (vint){0}))                                                                  \
  X(CLAMP, vint_clamp(i, saturated_int32(alpha), saturated_int32(beta)))

#define INT64_UNARY(X)                                                                             \
  WRAPPING_UNARY(X)                                                                                \
  X(IDENTITY, u)                                                                                   \
  X(ABS, a < 0 ? 0 - u : u)                                                                        \
  X(RELU, a < 0 ? 0 : a)                                                                           \
  X(CLAMP, clamp_i64(a, b, c))

#define INT32_BINARY(X)                                                                            \
  WRAPPING_BINARY(X)                                                                               \
  INT32_SHIFTS(X)                                                                                  \
  X(MINIMUM, vint_min(i, j))                                                                       \
  X(MAXIMUM, vint_max(i, j))                                                                       \
  COMPARISONS(X, i, j, -)

#define INT64_BINARY(X)                                                                            \
  WRAPPING_BINARY(X)                                                                               \
  INT64_SHIFTS(X)                                                                                  \
  X(MINIMUM, a < b ? a : b)                                                                        \
  X(MAXIMUM, a > b ? a : b)                                                                        \
  INT64_DIVISIONS(X)

#define OPERAND __attribute__((unused))

#define VECTOR_FUNCTION(name, expression)                                                          \
  SIMD_INLINE vfloat name(vfloat x, OPERAND vfloat y, OPERAND vfloat z, OPERAND vfloat alpha,      \
                          OPERAND vfloat beta) {                                                   \
    OPERAND vint i = (vint)x, j = (vint)y;                                                         \
    OPERAND vuint u = (vuint)x, v = (vuint)y;                                                      \
    return (vfloat)(expression);                                                                   \
  }

#define VECTOR_KERNEL(name, arity, in_size, out_size, expression)                                  \
  VECTOR_FUNCTION(name##_of, expression)                                                           \
  static void name(const elementwise_job *job) {                                                   \
    map_vectors(job, (vector_map){name##_of, arity, in_size, out_size});                           \
  }

#define PACKED_KERNEL(name, size, expression)                                                      \
  VECTOR_FUNCTION(name##_of, flipped((vfloat)(expression), beta))                                  \
  static void name(const elementwise_job *job) {                                                   \
    map_vectors(job, (vector_map){name##_of, 2, size, size, .is_packed = true});                   \
  }

#define CALLING_KERNEL(name, arity, expression)                                                    \
  VECTOR_FUNCTION(name##_of, expression)                                                           \
  static void name(const elementwise_job *job) { map_by_calls(job, arity, name##_of); }

#define SCALAR_KERNEL(name, arity, in_size, out_size, expression)                                  \
  SIMD_INLINE int64_t name##_of(int64_t a, int64_t b, OPERAND int64_t c) {                         \
    OPERAND uint64_t u = (uint64_t)a, v = (uint64_t)b;                                             \
    return (int64_t)(expression);                                                                  \
  }                                                                                                \
  static void name(const elementwise_job *job) {                                                   \
    map_scalars(job, (scalar_map){name##_of, arity, in_size, out_size,                             \
                                  saturated_int64(float_bits(job->alpha)),                         \
                                  saturated_int64(float_bits(job->beta))});                        \
  }

/* The kernels */

#define FLOAT_OF_ONE(name, expression) VECTOR_KERNEL(float_##name, 1, 4, 4, expression)
#define FLOAT_OF_TWO(name, expression) VECTOR_KERNEL(float_##name, 2, 4, 4, expression)
#define SLOW_FLOAT_OF_ONE(name, expression) CALLING_KERNEL(float_##name, 1, expression)
#define SLOW_FLOAT_OF_TWO(name, expression) CALLING_KERNEL(float_##name, 2, expression)
#define INT32_OF_ONE(name, expression) VECTOR_KERNEL(int32_##name, 1, 4, 4, expression)
#define INT32_OF_TWO(name, expression) VECTOR_KERNEL(int32_##name, 2, 4, 4, expression)
#define INT32_DIVISION(name, expression) CALLING_KERNEL(int32_##name, 2, expression)
#define INT64_OF_ONE(name, expression) SCALAR_KERNEL(int64_##name, 1, 8, 8, expression)
#define INT64_OF_TWO(name, expression) SCALAR_KERNEL(int64_##name, 2, 8, 8, expression)
#define INT64_COMPARISON(name, expression) SCALAR_KERNEL(int64_##name, 2, 8, 4, expression)

// clang-format off
FLOAT_UNARY(FLOAT_OF_ONE)
FLOAT_BINARY(FLOAT_OF_TWO)
SLOW_FLOAT_UNARY(SLOW_FLOAT_OF_ONE)
SLOW_FLOAT_BINARY(SLOW_FLOAT_OF_TWO)
INT32_UNARY(INT32_OF_ONE)
INT32_BINARY(INT32_OF_TWO)
INT32_DIVISIONS(INT32_DIVISION)
INT64_UNARY(INT64_OF_ONE)
INT64_BINARY(INT64_OF_TWO)
COMPARISONS(INT64_COMPARISON, a, b, +)

PACKED_KERNEL(least_bytes, 1, vbyte_min((vbyte)flipped(x, alpha), (vbyte)flipped(y, alpha)))
PACKED_KERNEL(least_shorts, 2, vshort_least(flipped(x, alpha), flipped(y, alpha)))
PACKED_KERNEL(differing_bits, 1, u ^ v)

VECTOR_KERNEL(multiply_add, 3, 4, 4, alpha * (x * y) + beta * z)
VECTOR_KERNEL(saturate_8, 1, 4, 1, saturated(x, alpha, beta, 1))
VECTOR_KERNEL(saturate_16, 1, 4, 2, saturated(x, alpha, beta, 2))
VECTOR_KERNEL(select_32, 3, 4, 4, vfloat_select(-i, y, z))
SCALAR_KERNEL(select_64, 3, 8, 8, a ? b : c)
SCALAR_KERNEL(uint64_shift_right, 2, 8, 8, v < 64 ? u >> v : 0)
VECTOR_KERNEL(logical_not, 1, 4, 4, i ^ 1)
VECTOR_KERNEL(float_is_nonzero, 1, 4, 4, -(x != 0))
VECTOR_KERNEL(int32_is_nonzero, 1, 4, 4, -(i != 0))
SCALAR_KERNEL(int64_is_nonzero, 1, 8, 4, a != 0)
VECTOR_KERNEL(float_to_int32, 1, 4, 4, saturated_int32(x))
SCALAR_KERNEL(float_to_int64, 1, 4, 8, saturated_int64(a))
VECTOR_KERNEL(int32_to_float, 1, 4, 4, vint_to_float(i))
SCALAR_KERNEL(int32_to_int64, 1, 4, 8, a)
SCALAR_KERNEL(int64_to_float, 1, 8, 4, float_bits((float)a))
SCALAR_KERNEL(int64_to_int32, 1, 8, 4, a)
VECTOR_KERNEL(widen_float16, 1, 2, 4, from_float16(i))
VECTOR_KERNEL(widen_int8, 1, 1, 4, (i ^ 0x80) - 0x80)
VECTOR_KERNEL(widen_uint8, 1, 1, 4, i)
VECTOR_KERNEL(widen_int16, 1, 2, 4, (i ^ 0x8000) - 0x8000)
VECTOR_KERNEL(widen_uint16, 1, 2, 4, i)
SCALAR_KERNEL(widen_uint32, 1, 4, 8, u & UINT32_MAX)
VECTOR_KERNEL(narrow_float16, 1, 4, 2, to_float16(x))
VECTOR_KERNEL(narrow_8, 1, 4, 1, i & 0xff)
VECTOR_KERNEL(narrow_16, 1, 4, 2, i & 0xffff)
VECTOR_KERNEL(dequantize_int8, 1, 1, 4, dequantized(i, 0x80, alpha, beta))
VECTOR_KERNEL(dequantize_uint8, 1, 1, 4, dequantized(i, 0, alpha, beta))
VECTOR_KERNEL(dequantize_int16, 1, 2, 4, dequantized(i, 0x8000, alpha, beta))
VECTOR_KERNEL(dequantize_uint16, 1, 2, 4, dequantized(i, 0, alpha, beta))
VECTOR_KERNEL(quantize_int8, 1, 4, 1, quantized(x, INT8_MIN, 1, alpha, beta))
VECTOR_KERNEL(quantize_uint8, 1, 4, 1, quantized(x, 0, 1, alpha, beta))
VECTOR_KERNEL(quantize_int16, 1, 4, 2, quantized(x, INT16_MIN, 2, alpha, beta))
VECTOR_KERNEL(quantize_uint16, 1, 4, 2, quantized(x, 0, 2, alpha, beta))

#define FLOAT_ROW(name, expression) [LINNET_##name] = float_##name,
#define INT32_ROW(name, expression) [LINNET_##name] = int32_##name,
#define INT64_ROW(name, expression) [LINNET_##name] = int64_##name,

const elementwise_kernels KERNELS(elementwise) = {
    .lanes = LANES,
    .unary = {{FLOAT_UNARY(FLOAT_ROW) SLOW_FLOAT_UNARY(FLOAT_ROW)},
              {INT32_UNARY(INT32_ROW) [LINNET_IDENTITY] = float_IDENTITY},
              {INT64_UNARY(INT64_ROW)}},
    .binary = {{FLOAT_BINARY(FLOAT_ROW) SLOW_FLOAT_BINARY(FLOAT_ROW)},
               {INT32_BINARY(INT32_ROW) INT32_DIVISIONS(INT32_ROW)},
               {INT64_BINARY(INT64_ROW) COMPARISONS(INT64_ROW, a, b, +)}},
    .packed = {[PACKED_LEAST_BYTE] = least_bytes, [PACKED_LEAST_SHORT] = least_shorts,
               [PACKED_XOR] = differing_bits},
    .multiply_add = multiply_add,
    .saturate = {[1] = saturate_8, [2] = saturate_16},
    .select = {select_32, select_32, select_64},
    .is_nonzero = {float_is_nonzero, int32_is_nonzero, int64_is_nonzero},
    .logical_not = logical_not,
    .uint64_shift_right = uint64_shift_right,
    .convert = {{float_IDENTITY, float_to_int32, float_to_int64},
                {int32_to_float, float_IDENTITY, int32_to_int64},
                {int64_to_float, int64_to_int32, int64_IDENTITY}},
    .widen = {[LINNET_FLOAT16] = widen_float16, [LINNET_BOOL] = widen_uint8,
              [LINNET_INT8] = widen_int8, [LINNET_UINT8] = widen_uint8,
              [LINNET_INT16] = widen_int16, [LINNET_UINT16] = widen_uint16,
              [LINNET_UINT32] = widen_uint32},
    .dequantize = {[LINNET_INT8] = dequantize_int8, [LINNET_UINT8] = dequantize_uint8,
                   [LINNET_INT16] = dequantize_int16, [LINNET_UINT16] = dequantize_uint16},
    .quantize = {[LINNET_INT8] = quantize_int8, [LINNET_UINT8] = quantize_uint8,
                 [LINNET_INT16] = quantize_int16, [LINNET_UINT16] = quantize_uint16},
    .narrow = {[LINNET_FLOAT16] = narrow_float16, [LINNET_BOOL] = narrow_8,
               [LINNET_INT8] = narrow_8, [LINNET_UINT8] = narrow_8,
               [LINNET_INT16] = narrow_16, [LINNET_UINT16] = narrow_16,
               [LINNET_UINT32] = int64_to_int32},
};
// clang-format on
