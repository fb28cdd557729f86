/* LANES doubles, for the few results that a float cannot round rightly. */
#ifndef LINNET_SIMD_DOUBLES_H
#define LINNET_SIMD_DOUBLES_H

#include "backends/cpu/simd/simd.h"

/* Two registers. GCC would keep one vector of twice the width in memory. */
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef struct {
  vdouble low, high;
} vdoubles;

#define SAME_LANE(lane, first) ((first) + (lane))
#if LANES == 4
#define HALF_OF(v, first) __builtin_shufflevector(v, v, first, (first) + 1)
#elif LANES == 8
#define HALF_OF(v, first) __builtin_shufflevector(v, v, FOUR_LANES(SAME_LANE, first, 0))
#else
#define HALF_OF(v, first)                                                                          \
  __builtin_shufflevector(v, v, FOUR_LANES(SAME_LANE, first, 0), FOUR_LANES(SAME_LANE, first, 4))
#endif

SIMD_INLINE vdoubles vdoubles_load(const double *from) {
  return (vdoubles){*(const vdouble *)from, *(const vdouble *)(from + LANES / 2)};
}

/* GCC 12 would convert in narrower pieces. */
#if defined(LINNET_SIMD_AVX512_H) && !defined(LINNET_SIMDE)
#define HALF_TO_DOUBLES(half) _mm512_cvtepi32_pd((__m256i)(half))
#define FLOATS_TO_DOUBLES(half) _mm512_cvtps_pd(half)
#elif defined(LINNET_SIMD_AVX2_H)
#define HALF_TO_DOUBLES(half) _mm256_cvtepi32_pd((__m128i)(half))
#define FLOATS_TO_DOUBLES(half) _mm256_cvtps_pd(half)
#else
#define HALF_TO_DOUBLES(half) __builtin_convertvector(half, vdouble)
#define FLOATS_TO_DOUBLES HALF_TO_DOUBLES
#endif

SIMD_INLINE vdoubles vint_to_doubles(vint v) {
  return (vdoubles){HALF_TO_DOUBLES(HALF_OF(v, 0)), HALF_TO_DOUBLES(HALF_OF(v, LANES / 2))};
}

SIMD_INLINE vdoubles vfloat_to_doubles(vfloat v) {
  return (vdoubles){FLOATS_TO_DOUBLES(HALF_OF(v, 0)), FLOATS_TO_DOUBLES(HALF_OF(v, LANES / 2))};
}

/* Rounds toward zero; v must fit 32 bits. */
SIMD_INLINE vint vdoubles_to_int(vdoubles v) {
  typedef int32_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
  return __builtin_shufflevector(__builtin_convertvector(v.low, half),
                                 __builtin_convertvector(v.high, half), FOR_LANES(SAME_LANE, 0));
}

SIMD_INLINE vfloat vdoubles_to_float(vdoubles v) {
  typedef float half __attribute__((vector_size(VECTOR_BYTES / 2)));
  return __builtin_shufflevector(__builtin_convertvector(v.low, half),
                                 __builtin_convertvector(v.high, half), FOR_LANES(SAME_LANE, 0));
}

SIMD_INLINE vdoubles vdoubles_multiply(vdoubles a, vdoubles b) {
  return (vdoubles){a.low * b.low, a.high * b.high};
}

SIMD_INLINE vdoubles vdoubles_divide(vdoubles a, vdoubles b) {
  return (vdoubles){a.low / b.low, a.high / b.high};
}

SIMD_INLINE vdoubles vdoubles_add_times(vdoubles sum, double factor, vdoubles v) {
  return (vdoubles){sum.low + factor * v.low, sum.high + factor * v.high};
}

SIMD_INLINE vdoubles vdoubles_times_over(vdoubles v, double factor, double divisor) {
  return (vdoubles){v.low * factor / divisor, v.high * factor / divisor};
}

/* Exact within 2^51 of zero, and beyond that as good as a float can tell. Zero loses its sign. */
SIMD_INLINE vdouble vdouble_floor(vdouble v) {
  vdouble nearest = v + 0x1.8p52 - 0x1.8p52, one = 1 - (vdouble){0};
  return nearest - (vdouble)((vint)(nearest > v) & (vint)one);
}

/* Ties to even. Exact within 2^24 of zero, and beyond that it stays beyond. */
SIMD_INLINE vfloat vdoubles_round(vdoubles v) {
  const double shift = 0x1.8p52;
  return vdoubles_to_float((vdoubles){v.low + shift - shift, v.high + shift - shift});
}

#endif
