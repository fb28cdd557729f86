/* Random operands of a float matrix tile, and their product in plain C. */
#ifndef LINNET_TESTS_PRODUCTS_H
#define LINNET_TESTS_PRODUCTS_H

#include "backends/cpu/kernels/matrix.h"
#include "finish.h"

enum { MAX_TAPS = 3 };

static inline size_t row_offset(const matrix_rows *rows, size_t row) {
  size_t place = rows->first_place + row;
  size_t line = rows->line_length ? place / rows->line_length : 0;
  return line * (size_t)rows->line_step +
         (place - line * rows->line_length - rows->first_place) * (size_t)rows->step;
}

static inline matrix_rows random_rows(size_t count, size_t depth, ptrdiff_t taps[MAX_TAPS]) {
  matrix_rows rows = {.count = count,
                      .step = random_int(1, 40) * (ptrdiff_t)sizeof(float),
                      .line_length = (size_t)random_int(0, 14),
                      .taps = taps,
                      .tap_count = (size_t)random_int(1, MAX_TAPS),
                      .depth = depth * sizeof(float)};
  rows.first_place = rows.line_length ? random_bits() % rows.line_length : 0;
  rows.line_step = ((ptrdiff_t)rows.line_length + random_int(0, 2)) * rows.step;
  for (size_t tap = 0; tap < rows.tap_count; tap++)
    taps[tap] = tap ? taps[tap - 1] + random_int(1, 50) * (ptrdiff_t)sizeof(float) : 0;
  size_t size = row_offset(&rows, count - 1) + (size_t)taps[rows.tap_count - 1] + rows.depth;
  rows.first = guarded_floats(size / sizeof(float), -1, 1);
  return rows;
}

static inline double dot(const matrix_rows *rows, size_t row, matrix_weights weights,
                         size_t column) {
  const float *weight = weights.first + (ptrdiff_t)column * weights.column_step;
  double sum = 0;
  for (size_t tap = 0; tap < rows->tap_count; tap++) {
    const void *run = (const char *)rows->first + row_offset(rows, row) + rows->taps[tap];
    for (size_t d = 0; d < rows->depth / sizeof(float); d++, weight += weights.depth_step)
      sum += (double)((const float *)run)[d] * *weight;
  }
  return sum;
}

#endif
