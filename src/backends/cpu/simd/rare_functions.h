/* The functions on vectors that only elementwise nodes need. Unusual operands may go to libm. */
#ifndef LINNET_SIMD_RARE_FUNCTIONS_H
#define LINNET_SIMD_RARE_FUNCTIONS_H

#include "backends/cpu/simd/doubles.h"
#include "backends/cpu/simd/functions.h"

#define OUT_OF_LINE static __attribute__((noinline))

OUT_OF_LINE vfloat each_lane(float (*function)(float), vfloat x) {
  for (int lane = 0; lane < LANES; lane++)
    x[lane] = function(x[lane]);
  return x;
}

/* `result` where it is done, and the function's elsewhere. */
OUT_OF_LINE vfloat mended(vfloat result, vint is_done, float (*function)(float, float), vfloat x,
                          vfloat y) {
  for (unsigned left = vmask_bits(~is_done); left; left &= left - 1)
    result[__builtin_ctz(left)] = function(x[__builtin_ctz(left)], y[__builtin_ctz(left)]);
  return result;
}

/* Squares, cubes and roots are exact where they can be. */
static vfloat power(vfloat x, vfloat y) {
  vint is_done = (y == 2) | (y == 3), is_root = (y == 0.5F) & (x > 0);
  vfloat result = x * vfloat_select(y == 3, x * x, x);
  if (vmask_any(is_root))
    result = vfloat_select(is_root, vfloat_sqrt(x), result);
  is_done |= is_root;
  if (!vmask_any(~is_done))
    return result;
  result = vfloat_select(is_done, result, moderate_power(x, y));
  is_done |= (x >= 0x1p-60F) & (x <= 0x1p60F) & (vfloat_abs(y) < 2) & (y != vfloat_trunc(y));
  return vmask_any(~is_done) ? mended(result, is_done, powf, x, y) : result;
}

/* Angles */

SIMD_INLINE vfloat sine(vfloat x, float shift, float (*exact)(float)) {
  vint is_huge = vfloat_abs(x) > SINE_LIMIT;
  vfloat result = shifted_sine(x, shift);
  return vmask_any(is_huge) ? vfloat_select(is_huge, each_lane(exact, x), result) : result;
}

SIMD_INLINE vfloat tangent(vfloat x) {
  vint is_huge = vfloat_abs(x) > SINE_LIMIT;
  vfloat result = shifted_sine(x, 0) / shifted_sine(x, 1);
  return vmask_any(is_huge) ? vfloat_select(is_huge, each_lane(tanf, x), result) : result;
}

/* The angle of the point (x, y), for y >= 0 and x >= 0. It is measured from the closest of 0,
 * pi / 4 and pi / 2, which leaves at most pi / 8. */
OUT_OF_LINE vfloat acute_angle(vfloat y, vfloat x) {
  vfloat one = vfloat_splat(1);
  vint is_steep = y > 2.41421356F * x, is_flat = y < 0.41421356F * x;
  vfloat t = vfloat_select(is_flat, y, vfloat_select(is_steep, -x, y - x)) /
             vfloat_select(is_flat, x, vfloat_select(is_steep, y, y + x));
  vfloat base = vfloat_select(is_flat, (vfloat){0}, vfloat_select(is_steep, 2 * one, one));
  vfloat series = POLYNOMIAL(t * t, 0.0805374450F, -0.138776856F, 0.199777106F, -0.333329492F);
  return base * 0.785398163F + vfloat_fma(series * (t * t), t, t);
}

SIMD_INLINE vfloat arctangent(vfloat x) {
  return vfloat_copy_sign(acute_angle(vfloat_abs(x), vfloat_splat(1)), x);
}

SIMD_INLINE vfloat angle(vfloat y, vfloat x) {
  vfloat acute = acute_angle(vfloat_abs(y), vfloat_abs(x)), size = vfloat_abs(y) + vfloat_abs(x);
  vfloat result = vfloat_copy_sign(vfloat_select(x < 0, 3.14159265F - acute, acute), y);
  vint is_moderate = (size > 0x1p-100F) & (size < 0x1p100F);
  return vmask_any(~is_moderate) ? mended(result, is_moderate, atan2f, y, x) : result;
}

/* The other side of a right triangle whose longest is 1. */
SIMD_INLINE vfloat other_side(vfloat x) { return vfloat_sqrt((1 - x) * (1 + x)); }

SIMD_INLINE vfloat arcsine(vfloat x) {
  return vfloat_copy_sign(acute_angle(vfloat_abs(x), other_side(x)), x);
}

SIMD_INLINE vfloat arccosine(vfloat x) {
  vfloat acute = acute_angle(other_side(x), vfloat_abs(x));
  return vfloat_select(x < 0, 3.14159265F - acute, acute);
}

/* Hyperbolic functions */

/* Each exponential is squared, since it would overflow before the result does. */
OUT_OF_LINE vfloat hyperbolic_cosine(vfloat x) {
  vfloat root = vfloat_exp(vfloat_abs(x) / 2);
  return root / 2 * root + 0.5F / (root * root);
}

SIMD_INLINE vfloat hyperbolic_sine(vfloat x) { return vfloat_tanh(x) * hyperbolic_cosine(x); }

/* log(1 + x), for x >= 0. */
OUT_OF_LINE vfloat log_one_plus(vfloat x) {
  return vfloat_select(vfloat_abs(x) < 0.5F, log1p_near_zero(x), vfloat_log(1 + x));
}

/* Beyond this, both inverses are log(2 x), and a square might overflow. */
#define HUGE_HYPERBOLIC 0x1p20F

SIMD_INLINE vfloat inverse_hyperbolic(vfloat x, vfloat excess) {
  vint is_huge = x > HUGE_HYPERBOLIC;
  return log_one_plus(vfloat_select(is_huge, x - 1, excess)) +
         (vfloat)(is_huge & (vint)vfloat_splat(LN_2));
}

SIMD_INLINE vfloat inverse_hyperbolic_sine(vfloat x) {
  vfloat size = vfloat_abs(x), excess = size + x * x / (1 + vfloat_sqrt(1 + x * x));
  return vfloat_copy_sign(inverse_hyperbolic(size, excess), x);
}

SIMD_INLINE vfloat inverse_hyperbolic_cosine(vfloat x) {
  return inverse_hyperbolic(x, x - 1 + vfloat_sqrt(x - 1) * vfloat_sqrt(x + 1));
}

SIMD_INLINE vfloat inverse_hyperbolic_tangent(vfloat x) {
  vfloat size = vfloat_abs(x);
  return vfloat_copy_sign(log_one_plus(2 * size / (1 - size)) / 2, x);
}

/* Division. A quotient in double is never rounded onto a whole number that it is not. */

OUT_OF_LINE vfloat floored_quotient(vfloat x, vfloat y) {
  vdoubles exact = vdoubles_divide(vfloat_to_doubles(x), vfloat_to_doubles(y));
  vfloat whole = vdoubles_to_float((vdoubles){vdouble_floor(exact.low), vdouble_floor(exact.high)});
  return vfloat_copy_sign(whole, (vfloat)((vint)x ^ (vint)y));
}

OUT_OF_LINE vfloat real_remainder(vfloat x, vfloat y) {
  vfloat size = vfloat_abs(x), step = vfloat_abs(y), count = floored_quotient(size, step);
  vdoubles taken = vdoubles_multiply(vfloat_to_doubles(count), vfloat_to_doubles(step));
  vfloat rest = vdoubles_to_float(vdoubles_add_times(vfloat_to_doubles(size), -1, taken));
  vint is_exact = (count < 0x1p24F) & (step < INFINITY);
  rest = vfloat_copy_sign(rest, x);
  return vmask_any(~is_exact) ? mended(rest, is_exact, fmodf, x, y) : rest;
}

SIMD_INLINE vfloat real_modulo(vfloat x, vfloat y) {
  vfloat rest = real_remainder(x, y);
  return vfloat_select(rest == 0, vfloat_copy_sign(rest, y),
                       vfloat_select((x < 0) ^ (y < 0), rest + y, rest));
}

/* Gives 0 for a divisor of 0, and wraps where it would overflow. */
OUT_OF_LINE vint vint_quotient(vint a, vint b) {
  vint is_special = (b == 0) | (b == -1), divisor = vint_select(is_special, vint_splat(1), b);
  vint whole = vdoubles_to_int(vdoubles_divide(vint_to_doubles(a), vint_to_doubles(divisor)));
  return vint_select(is_special, (vint)(0 - (vuint)a) & b, whole);
}

SIMD_INLINE vint vint_remainder(vint a, vint b) {
  return (vint)((vuint)a - (vuint)vint_quotient(a, b) * (vuint)b) & (b != 0);
}

SIMD_INLINE vint vint_modulo(vint a, vint b) {
  vint rest = vint_remainder(a, b);
  return rest + (b & (rest != 0) & ((a ^ b) < 0));
}

SIMD_INLINE vint vint_floored_quotient(vint a, vint b) {
  vint whole = vint_quotient(a, b);
  return whole + (((vuint)whole * (vuint)b != (vuint)a) & (b != 0) & ((a ^ b) < 0));
}

#endif
