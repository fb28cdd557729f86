/* The loops that apply a function to each element of an elementwise job. */
#ifndef LINNET_KERNELS_ELEMENTWISE_LOOPS_H
#define LINNET_KERNELS_ELEMENTWISE_LOOPS_H

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/simd/lanes.h"

typedef vfloat vector_function(vfloat x, vfloat y, vfloat z, vfloat alpha, vfloat beta);

/* A lane holds one element, or if `is_packed` as many as fit. */
typedef struct vector_map {
  vector_function *function;
  int arity;
  size_t in_size, out_size;
  bool is_packed;
} vector_map;

/* An input that repeats along a row is read from a spare vector, so one loop serves all cases. */
SIMD_INLINE void map_vectors(const elementwise_job *job, vector_map m) {
  vfloat alpha = vfloat_splat(job->alpha), beta = vfloat_splat(job->beta);
  const size_t width = m.is_packed ? VECTOR_BYTES / m.in_size : LANES;
  size_t rows = job->rows, whole = job->columns / width, rest = job->columns % width;
  plane output = *job->output, inputs[MAX_ARITY];
  UNROLL
  for (int k = 0; k < m.arity; k++)
    inputs[k] = *job->inputs[k];
  for (; rows > 0; rows--, output.data += output.row_step) {
    uint16_t spares[MAX_ARITY][2 * LANES];
    const char *from[MAX_ARITY];
    UNROLL
    for (int k = 0; k < m.arity; k++) {
      from[k] = inputs[k].data;
      inputs[k].data += inputs[k].row_step;
      if (inputs[k].column_step == 0) {
        vbyte_store(spares[k], vbyte_repeat(from[k], m.in_size));
        from[k] = (const char *)spares[k];
      }
    }
    char *to = output.data;
    vfloat v[MAX_ARITY] = {0};
    for (size_t left = whole; left > 0; left--, to += width * m.out_size) {
      UNROLL
      for (int k = 0; k < m.arity; k++) {
        v[k] = m.is_packed ? (vfloat)vbyte_load(from[k]) : lanes_load(from[k], m.in_size);
        from[k] += (ptrdiff_t)width * inputs[k].column_step;
      }
      vfloat result = m.function(v[0], v[1], v[2], alpha, beta);
      m.is_packed ? vbyte_store(to, (vbyte)result) : lanes_store(to, result, m.out_size);
    }
    if (rest > 0) {
      UNROLL
      for (int k = 0; k < m.arity; k++)
        v[k] = m.is_packed ? (vfloat)vbyte_load_partial(from[k], rest * m.in_size)
                           : lanes_load_partial(from[k], m.in_size, rest);
      vfloat result = m.function(v[0], v[1], v[2], alpha, beta);
      m.is_packed ? vbyte_store_partial(to, (vbyte)result, rest * m.out_size)
                  : lanes_store_partial(to, result, m.out_size, rest);
    }
  }
}

/* For a function that takes so long that a call is nothing beside it. One loop serves them all. */
static __attribute__((noinline)) void map_by_calls(const elementwise_job *given, int arity,
                                                   vector_function *function) {
  elementwise_job job = *given;
  job.inputs[1] = job.inputs[arity - 1];
  map_vectors(&job, (vector_map){function, 2, 4, 4});
}

#ifdef __clang__
#define LANES_ARE_INDEPENDENT _Pragma("clang loop unroll(disable)")
#else
#define LANES_ARE_INDEPENDENT _Pragma("GCC ivdep") UNROLL_BY(2)
#endif

typedef int64_t scalar_function(int64_t a, int64_t b, int64_t c);

/* Elements have 4 or 8 bytes. A third input goes with a first one that is a bool, and a single one
 * with alpha and beta. */
typedef struct scalar_map {
  scalar_function *function;
  int arity;
  size_t in_size, out_size;
  int64_t alpha, beta;
} scalar_map;

SIMD_INLINE size_t input_size(scalar_map m, int k) {
  return m.arity == 3 && k == 0 ? 4 : m.in_size;
}

SIMD_INLINE void map_scalar(scalar_map m, const char *const *from, void *to, size_t index) {
  int64_t v[MAX_ARITY] = {0, m.alpha, m.beta};
  UNROLL
  for (int k = 0; k < m.arity; k++)
    v[k] = input_size(m, k) == 4 ? ((const int32_t *)from[k])[index]
                                 : ((const int64_t *)from[k])[index];
  if (m.out_size == 4)
    ((int32_t *)to)[index] = (int32_t)m.function(v[0], v[1], v[2]);
  else
    ((int64_t *)to)[index] = m.function(v[0], v[1], v[2]);
}

/* The compiler vectorizes whole blocks. Only the widest instruction set has the operations for
   it. */
SIMD_INLINE void map_scalars(const elementwise_job *job, scalar_map m) {
  for (ptrdiff_t row = 0; row < (ptrdiff_t)job->rows; row++) {
    int64_t spares[MAX_ARITY][LANES];
    const char *from[MAX_ARITY];
    ptrdiff_t steps[MAX_ARITY];
    UNROLL
    for (int k = 0; k < m.arity; k++) {
      from[k] = job->inputs[k]->data + row * job->inputs[k]->row_step;
      steps[k] = job->inputs[k]->column_step;
      if (LANES > 8 && steps[k] == 0) {
        vbyte_store(spares[k], vbyte_repeat(from[k], input_size(m, k)));
        vbyte_store(spares[k] + LANES / 2, vbyte_load(spares[k]));
        from[k] = (const char *)spares[k];
      }
    }
    char *to = job->output->data + row * job->output->row_step;
    for (size_t left = job->columns, count; left > 0; left -= count, to += count * m.out_size) {
      count = LANES > 8 && left >= LANES ? LANES : 1;
      if (count == 1) {
        map_scalar(m, from, to, 0);
      } else {
        LANES_ARE_INDEPENDENT
        for (size_t lane = 0; lane < LANES; lane++)
          map_scalar(m, from, to, lane);
      }
      UNROLL
      for (int k = 0; k < m.arity; k++)
        from[k] += (ptrdiff_t)count * steps[k];
    }
  }
}

#endif
