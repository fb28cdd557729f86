/* The vector layer. Kernels are written against this header and compiled once per instruction set.
 *
 * The types are GCC/Clang vectors, so + - * / & | ^ << >> and comparisons work lane by lane, a
 * scalar operand is broadcast, v[i] is a lane, and a cast reinterprets the bits. A comparison gives
 * a vint mask of 0 or -1. No load or store needs alignment or touches a byte beyond those named.
 *
 * The header of the instruction set, SIMD_HEADER, supplies what cannot be said generically:
 *
 *   VECTOR_BYTES, VECTOR_REGISTERS
 *   vfloat_fma(a, b, c)               a * b + c, rounded once where the CPU can
 *   vfloat_min(a, b), _max(a, b)      NaN if b is NaN; either operand if only a is
 *   vfloat_sqrt, _floor, _ceil, _trunc, _round (ties to even)
 *   vfloat_round_to_int(a)            ties to even; a must fit 32 bits
 *   vint_min, vint_max, vmask_any(mask)
 *   vmask_bits(mask)                  bit i for lane i
 *   HAS_SCALING                       defined if there are these three:
 *     vfloat_scale(a, b)              a * 2^floor(b)
 *     vfloat_thirty_seconds(b)        floor(32 b) in the low bits, which vint_pick can take as is
 *     vfloat_rest(b)                  b - floor(32 b) / 32, or 0 for infinity
 *   vint_load_i8, _u8, _i16, _u16     LANES narrow integers, widened
 *   vint_store_8, _16                 LANES integers that already fit, signed or not, narrowed
 *   vfloat_repeat_four(from)          four floats, repeated to fill a vector
 *   HAS_FREE_MASKS                    defined if partial loads and stores are as fast as whole
 *   vfloat_load_partial(from, count)  count <= LANES floats; the rest is zero
 *   vfloat_store_partial(to, v, count)
 *   vbyte_load_partial(from, size)    size <= VECTOR_BYTES bytes; the rest is zero
 *   vbyte_store_partial(to, v, size)
 *   vfloat_load_f16, vfloat_store_f16 LANES float16 numbers; ties to even
 *   vint_pick(low, high, indices)     lanes of the two vectors, numbered from 0 to 2 * LANES - 1
 *   vshort_pick_bytes(from, indices)  bytes out of the VECTOR_BYTES at `from`, as unsigned
 *   vshort_dot_pairs(a, b)            a[0] * b[0] + a[1] * b[1], ...
 *   vint_saturate_u8(four vectors)    their lanes in order, each clamped to a byte
 */
#ifndef LINNET_SIMD_H
#define LINNET_SIMD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Compact code is not forced inline or unrolled; see cmake/size.cmake. With a sanitizer's checks in
 * every copy, compiling would take many minutes. */
#if defined(SIMD_COMPACT) || defined(LINNET_SANITIZED)
#define SIMD_INLINE static inline __attribute__((unused))
#define SIMD_STAYS_ROLLED
#else
#define SIMD_INLINE static inline __attribute__((always_inline, unused))
#endif

/* Put before a loop whose count is a compile-time constant, so that its arrays become registers. */
#ifdef SIMD_STAYS_ROLLED
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

/* Put before any other loop. */
#define UNROLL_BY(count) PRAGMA(GCC unroll count)
#define PRAGMA(text) _Pragma(#text)

/* No load or store moves across this. */
#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")

/* The name of a family's table in this compilation: KERNELS(matrix) is matrix_kernels_avx2. */
#define KERNELS(family) KERNELS_EXPANDED(family, SIMD_NAME)
#define KERNELS_EXPANDED(family, isa) KERNELS_PASTED(family, isa)
#define KERNELS_PASTED(family, isa) family##_kernels_##isa

#include SIMD_HEADER

/* v, which GCC would otherwise load again as an operand of each instruction that uses it. */
SIMD_INLINE vfloat in_register(vfloat v) {
#if defined(__AVX2__) && !defined(__clang__) && !defined(LINNET_SIMDE)
  __asm__("" : "+v"(v));
#endif
  return v;
}

/* v, computed by this point. Clang would otherwise put off the multiplies past every branch that
 * does not need them, and keep all their operands on the stack. */
SIMD_INLINE vfloat computed_by_now(vfloat v) {
#if defined(__AVX2__) && defined(__clang__) && !defined(LINNET_SIMDE)
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}

/* pointer + step, as one addition. In an unrolled loop the compiler would otherwise work out every
 * multiple of the step beforehand, and keep them all on the stack. */
SIMD_INLINE float *next_pointer(const float *pointer, ptrdiff_t step) {
  float *next = (float *)pointer + step;
  __asm__("" : "+r"(next));
  return next;
}

SIMD_INLINE vfloat vfloat_splat(float value) { return value - (vfloat){0}; }
SIMD_INLINE vint vint_splat(int32_t value) { return value + (vint){0}; }

SIMD_INLINE vbyte vbyte_load(const void *from) {
  vbyte v;
  memcpy(&v, from, sizeof v);
  return v;
}

SIMD_INLINE void vbyte_store(void *to, vbyte v) { memcpy(to, &v, sizeof v); }

SIMD_INLINE vint vint_load(const int32_t *from) { return (vint)vbyte_load(from); }
SIMD_INLINE void vint_store(int32_t *to, vint v) { *(unaligned_vint *)to = v; }
SIMD_INLINE vfloat vfloat_load(const float *from) { return *(const unaligned_vfloat *)from; }
SIMD_INLINE void vfloat_store(float *to, vfloat v) { *(unaligned_vfloat *)to = v; }

/* Where masks cost nothing, using one every time saves a branch and half the code. */
SIMD_INLINE bool is_whole_vector(size_t remaining) {
#ifdef HAS_FREE_MASKS
  return __builtin_constant_p(remaining >= LANES) && remaining >= LANES;
#else
  return __builtin_expect(remaining >= LANES, true);
#endif
}

/* A whole vector if at least that many elements remain, else those that do. */
SIMD_INLINE vfloat vfloat_load_upto(const float *from, size_t remaining) {
  return is_whole_vector(remaining)
             ? vfloat_load(from)
             : vfloat_load_partial(from, remaining < LANES ? remaining : LANES);
}

SIMD_INLINE void vfloat_store_upto(float *to, vfloat v, size_t remaining) {
  if (is_whole_vector(remaining))
    vfloat_store(to, v);
  else
    vfloat_store_partial(to, v, remaining < LANES ? remaining : LANES);
}

SIMD_INLINE void vbyte_store_upto(void *to, vbyte v, size_t remaining) {
  if (remaining >= VECTOR_BYTES)
    vbyte_store(to, v);
  else
    vbyte_store_partial(to, v, remaining);
}

/* A run of 1, 2, 4 or LANES 32-bit words, repeated to fill a vector. */
SIMD_INLINE vfloat vfloat_repeat(const void *from, int words) {
  typedef int64_t vlong __attribute__((vector_size(VECTOR_BYTES)));
  int64_t pair;
  int32_t word;
  switch (words) {
  case 1: memcpy(&word, from, sizeof word); return (vfloat)vint_splat(word);
  case 2: memcpy(&pair, from, sizeof pair); return (vfloat)(pair + (vlong){0});
  case LANES: return (vfloat)vbyte_load(from);
  default: return vfloat_repeat_four(from);
  }
}

/* 0, 1, 2, ... */
SIMD_INLINE vint vint_lane_indices(void) {
  static const int32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vint_load(indices);
}

SIMD_INLINE vint vint_select(vint mask, vint yes, vint no) { return (yes & mask) | (no & ~mask); }

SIMD_INLINE vfloat vfloat_select(vint mask, vfloat yes, vfloat no) {
  return (vfloat)vint_select(mask, (vint)yes, (vint)no);
}

SIMD_INLINE vfloat vint_to_float(vint v) { return __builtin_convertvector(v, vfloat); }

/* Rounds toward zero; v must fit 32 bits. */
SIMD_INLINE vint vfloat_to_int(vfloat v) { return __builtin_convertvector(v, vint); }

SIMD_INLINE vfloat vfloat_abs(vfloat v) { return (vfloat)((vint)v & INT32_MAX); }

SIMD_INLINE vfloat vfloat_copy_sign(vfloat magnitude, vfloat sign) {
  return vfloat_select(vint_splat(INT32_MAX), magnitude, sign);
}

/* A NaN stays a NaN. */
SIMD_INLINE vfloat vfloat_clamp(vfloat v, vfloat low, vfloat high) {
  return vfloat_min(high, vfloat_max(low, v));
}

SIMD_INLINE vint vint_clamp(vint v, vint low, vint high) {
  return vint_min(high, vint_max(low, v));
}

/* Defines a function that combines all lanes, as a balanced tree. */
#define DEFINE_HORIZONTAL(name, scalar, vector, combine)                                           \
  SIMD_INLINE scalar name(vector v) {                                                              \
    if (LANES > 8)                                                                                 \
      v = combine(v, SWAP_LANES(v, 8));                                                            \
    if (LANES > 4)                                                                                 \
      v = combine(v, SWAP_LANES(v, 4));                                                            \
    v = combine(v, SWAP_LANES(v, 2));                                                              \
    return combine(v, SWAP_LANES(v, 1))[0];                                                        \
  }
#define ADD_LANES(a, b) ((a) + (b))

DEFINE_HORIZONTAL(vfloat_sum, float, vfloat, ADD_LANES)
DEFINE_HORIZONTAL(vfloat_largest, float, vfloat, vfloat_max)
DEFINE_HORIZONTAL(vfloat_smallest, float, vfloat, vfloat_min)
DEFINE_HORIZONTAL(vint_largest, int32_t, vint, vint_max)
DEFINE_HORIZONTAL(vint_sum, int32_t, vint, ADD_LANES)

/* a0 b0 a1 b1 ..., from the lower or the upper halves of a and b. */
#define ZIPPED_LANE(lane, first) ((first) + (lane) / 2 + (lane) % 2 * LANES)

SIMD_INLINE vfloat vfloat_zip_low(vfloat a, vfloat b) {
  return __builtin_shufflevector(a, b, FOR_LANES(ZIPPED_LANE, 0));
}

SIMD_INLINE vfloat vfloat_zip_high(vfloat a, vfloat b) {
  return __builtin_shufflevector(a, b, FOR_LANES(ZIPPED_LANE, LANES / 2));
}

/* Lanes that are not negative, as int64. */
SIMD_INLINE void vint_store_wide_upto(int64_t *to, vint v, size_t remaining) {
  vfloat low = vfloat_zip_low((vfloat)v, (vfloat){0});
  vfloat high = vfloat_zip_high((vfloat)v, (vfloat){0});
  vfloat_store_upto((float *)to, low, 2 * remaining);
  if (2 * remaining > LANES)
    vfloat_store_upto((float *)to + LANES, high, 2 * remaining - LANES);
}

/* The even or the odd lanes of a, followed by those of b. */
#define ALTERNATE_LANE(lane, first) ((first) + 2 * (lane))

SIMD_INLINE vfloat vfloat_even(vfloat a, vfloat b) {
  return __builtin_shufflevector(a, b, FOR_LANES(ALTERNATE_LANE, 0));
}

SIMD_INLINE vfloat vfloat_odd(vfloat a, vfloat b) {
  return __builtin_shufflevector(a, b, FOR_LANES(ALTERNATE_LANE, 1));
}

/* Transposes a square of LANES vectors in place, by log2(LANES) perfect shuffles. */
SIMD_INLINE void vfloat_transpose(vfloat rows[LANES]) {
  UNROLL
  for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vfloat zipped[LANES];
    UNROLL
    for (int i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = vfloat_zip_low(rows[i], rows[i + LANES / 2]);
      zipped[2 * i + 1] = vfloat_zip_high(rows[i], rows[i + LANES / 2]);
    }
    UNROLL
    for (int i = 0; i < LANES; i++)
      rows[i] = zipped[i];
  }
}

#endif
