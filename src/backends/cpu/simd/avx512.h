/* x86-64 with AVX-512 F, BW, DQ and VL; or, under LINNET_SIMDE, an emulation of it for tests. */
#ifndef LINNET_SIMD_AVX512_H
#define LINNET_SIMD_AVX512_H

#ifdef LINNET_SIMDE
#include "simde_avx512.h"
#else
#include <immintrin.h>
#endif

#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define HAS_FREE_MASKS
#include "types.h"

SIMD_INLINE vfloat vfloat_fma(vfloat a, vfloat b, vfloat c) { return _mm512_fmadd_ps(a, b, c); }
SIMD_INLINE vfloat vfloat_min(vfloat a, vfloat b) { return _mm512_min_ps(a, b); }
SIMD_INLINE vfloat vfloat_max(vfloat a, vfloat b) { return _mm512_max_ps(a, b); }
SIMD_INLINE vfloat vfloat_sqrt(vfloat a) { return _mm512_sqrt_ps(a); }
SIMD_INLINE vfloat vfloat_floor(vfloat a) { return _mm512_roundscale_ps(a, _MM_FROUND_FLOOR); }
SIMD_INLINE vfloat vfloat_ceil(vfloat a) { return _mm512_roundscale_ps(a, _MM_FROUND_CEIL); }
SIMD_INLINE vfloat vfloat_trunc(vfloat a) { return _mm512_roundscale_ps(a, _MM_FROUND_TRUNC); }
SIMD_INLINE vfloat vfloat_round(vfloat a) { return _mm512_roundscale_ps(a, _MM_FROUND_NINT); }
SIMD_INLINE vint vfloat_round_to_int(vfloat a) { return (vint)_mm512_cvtps_epi32(a); }

#ifndef LINNET_SIMDE
#define HAS_SCALING
SIMD_INLINE vint vfloat_thirty_seconds(vfloat b) {
  enum { DOWN = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC };
  return (vint)_mm512_add_round_ps(b, _mm512_set1_ps(0x1.8p18F), DOWN);
}
SIMD_INLINE vfloat vfloat_rest(vfloat b) { return _mm512_reduce_ps(b, 5 << 4 | _MM_FROUND_FLOOR); }
SIMD_INLINE vfloat vfloat_scale(vfloat a, vfloat b) { return _mm512_scalef_ps(a, b); }
#endif

SIMD_INLINE vint vint_min(vint a, vint b) { return (vint)_mm512_min_epi32((__m512i)a, (__m512i)b); }
SIMD_INLINE vint vint_max(vint a, vint b) { return (vint)_mm512_max_epi32((__m512i)a, (__m512i)b); }
SIMD_INLINE bool vmask_any(vint mask) { return _mm512_movepi32_mask((__m512i)mask); }
SIMD_INLINE unsigned vmask_bits(vint mask) { return _mm512_movepi32_mask((__m512i)mask); }

SIMD_INLINE vfloat vfloat_repeat_four(const float *from) {
  return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
}

SIMD_INLINE vint vint_load_i8(const int8_t *from) {
  return (vint)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from));
}

SIMD_INLINE vint vint_load_u8(const uint8_t *from) {
  return (vint)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

SIMD_INLINE vint vint_load_i16(const int16_t *from) {
  return (vint)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)from));
}

SIMD_INLINE vint vint_load_u16(const uint16_t *from) {
  return (vint)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}

SIMD_INLINE void vint_store_8(void *to, vint v) {
  _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)v));
}

SIMD_INLINE void vint_store_16(void *to, vint v) {
  _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)v));
}

/* The first `count` lanes. A loop that keeps this saves working it out for each load and store. */
typedef __mmask16 lane_mask;

SIMD_INLINE lane_mask first_lanes(size_t count) {
  return (lane_mask)_bzhi_u32(UINT16_MAX, (unsigned)count);
}

SIMD_INLINE vfloat vfloat_load_masked(const float *from, lane_mask mask) {
  return _mm512_maskz_loadu_ps(mask, from);
}

SIMD_INLINE void vfloat_store_masked(float *to, vfloat v, lane_mask mask) {
  _mm512_mask_storeu_ps(to, mask, v);
}

SIMD_INLINE vfloat vfloat_load_partial(const float *from, size_t count) {
  return vfloat_load_masked(from, first_lanes(count));
}

SIMD_INLINE void vfloat_store_partial(float *to, vfloat v, size_t count) {
  vfloat_store_masked(to, v, first_lanes(count));
}

SIMD_INLINE vbyte vbyte_load_partial(const void *from, size_t size) {
  return (vbyte)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)size), from);
}

SIMD_INLINE void vbyte_store_partial(void *to, vbyte v, size_t size) {
  _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)size), (__m512i)v);
}

SIMD_INLINE vfloat vfloat_load_f16(const void *from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

SIMD_INLINE void vfloat_store_f16(void *to, vfloat v) {
  _mm256_storeu_si256(to, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

SIMD_INLINE vint vint_pick(vint low, vint high, vint indices) {
  return (vint)_mm512_permutex2var_epi32((__m512i)low, (__m512i)indices, (__m512i)high);
}

SIMD_INLINE vshort vshort_pick_bytes(const uint8_t *from, vshort indices) {
  __m512i low = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from));
  __m512i high = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(from + 32)));
  return (vshort)_mm512_permutex2var_epi16(low, (__m512i)indices, high);
}

SIMD_INLINE vint vshort_dot_pairs(vshort a, vshort b) {
  return (vint)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

SIMD_INLINE vbyte vint_saturate_u8(const vint v[4]) {
  __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]),
                                      _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]));
  vint order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (vbyte)_mm512_permutexvar_epi32((__m512i)order, bytes);
}

#endif
