/* Single elements of any type. `index` counts elements from `data`, which need not be aligned. */
#ifndef LINNET_GRAPH_ELEMENT_H
#define LINNET_GRAPH_ELEMENT_H

#include <math.h>
#include <string.h>

#include "graph/tensor.h"

bool dtype_is_float(linnet_dtype dtype);
bool dtype_is_integer(linnet_dtype dtype); /* bool is neither */
bool dtype_is_signed(linnet_dtype dtype);
int dtype_bits(linnet_dtype dtype);

/* The finite range. */
double dtype_lowest(linnet_dtype dtype);
double dtype_highest(linnet_dtype dtype);

/* The stored number. Setting rounds to nearest, ties to even; integers saturate, and take NaN as
   0. */
double element_get(linnet_dtype dtype, const void *data, int64_t index);
void element_set(linnet_dtype dtype, void *data, int64_t index, double number);

/* The same for `count` elements, `step` apart. */
void elements_get(linnet_dtype dtype, const void *data, int64_t first, int64_t step, int64_t count,
                  double *numbers);
void elements_set(linnet_dtype dtype, void *data, int64_t first, int64_t step, int64_t count,
                  const double *numbers);

/* The same for integers and bool, with all 64 bits exact. Setting wraps. */
int64_t element_get_integer(linnet_dtype dtype, const void *data, int64_t index);
void element_set_integer(linnet_dtype dtype, void *data, int64_t index, int64_t number);

static inline bool bytes_are_zero(const void *bytes, size_t size) {
  const char *first = bytes;
  return size == 0 || (*first == 0 && memcmp(first, first + 1, size - 1) == 0);
}

/* Which scale and zero point an element of a dense tensor has. */
int64_t element_channel(const tensor_info *info, int64_t index);

/* What to store for a real number that has been divided by its scale. NaN stands for real zero. */
static inline double quantized_number(double steps, int32_t zero_point) {
  return (isnan(steps) ? 0 : rint(steps)) + zero_point;
}

/* The real number that an element of a dense tensor stands for, through its quantization. */
double element_get_real(const tensor_info *info, const void *data, int64_t index);
void element_set_real(const tensor_info *info, void *data, int64_t index, double real);

#endif
