/* Winograd's F(4x4, 3x3) on integers, at the points 0, 1, -1, 2, -2 and infinity.
 *
 * With its fractions cleared, the transformed inputs and weights fit 16 bits, and the result is 576
 * times the sum of products, modulo 2^32. Since 576 is 9 * 2^6, and 9 has an inverse, that gives
 * the sum modulo 2^26: exactly, if it is within 2^25 of zero. Inputs are taken from -128 to 127, so
 * it is enough that a filter's weights add up to less than WINOGRAD_WEIGHT_LIMIT in size. */
#ifndef LINNET_KERNELS_INTEGER_WINOGRAD_H
#define LINNET_KERNELS_INTEGER_WINOGRAD_H

#include "backends/cpu/kernels/integer_matrix.h"

enum {
  WINOGRAD_OUTPUTS = 4, /* along each side of a tile */
  WINOGRAD_INPUTS = 6,
  WINOGRAD_POINTS = WINOGRAD_INPUTS * WINOGRAD_INPUTS,
  WINOGRAD_WEIGHT_LIMIT = 1 << 18,
};

/* Neighbouring tiles in one row of them. Steps are in bytes. Channels are read and written in whole
 * vectors, except in the output. */
typedef struct {
  size_t tiles, channels;
  char *values; /* of the first tile at the first point */
  ptrdiff_t tile_step, point_step;
} winograd_strip;

/* Where a strip's results go. Its last tile may be narrower, and all may be less tall. */
typedef struct {
  integer_finish finish;
  const int32_t *weight_sums;
  ptrdiff_t row_step; /* in bytes */
  size_t height, width;
} winograd_target;

/* All are NULL where products of bytes are so much faster than those of 16 bits that it cannot
   pay. */
typedef struct integer_winograd_kernels {
  /* Tiles that multiply pairs of int16, and store whole vectors of int32 to the job's output. */
  matrix_kernels matrix;
  /* From staged operands to int16 values. */
  void (*transform_input)(const winograd_strip *strip, const char *input, ptrdiff_t pixel_step,
                          ptrdiff_t row_step);
  void (*transform_output)(const winograd_strip *strip, const winograd_target *target);
} integer_winograd_kernels;

/* The same tap or point of several filters or channels, as a vector that any processor has. */
typedef int16_t winograd_run __attribute__((vector_size(16)));

/* The last point's weight would be 24 times the tap, and too large. It is half of that. */
static inline void winograd_transform_taps(winograd_run *points, ptrdiff_t spacing, winograd_run a,
                                           winograd_run b, winograd_run c) {
  points[0] = 6 * a;
  points[spacing] = -4 * (a + b + c);
  points[2 * spacing] = -4 * (a - b + c);
  points[3 * spacing] = a + 2 * b + 4 * c;
  points[4 * spacing] = a - 2 * b + 4 * c;
  points[5 * spacing] = 12 * c;
}

/* From 3 x 3 taps to WINOGRAD_POINTS points, with the same spacing. */
static inline void winograd_transform_weights(winograd_run *points, const winograd_run *taps,
                                              ptrdiff_t spacing) {
  winograd_run half_done[WINOGRAD_INPUTS * 3];
  for (ptrdiff_t x = 0; x < 3; x++)
    winograd_transform_taps(half_done + x, 3, taps[x * spacing], taps[(3 + x) * spacing],
                            taps[(6 + x) * spacing]);
  for (ptrdiff_t y = 0; y < WINOGRAD_INPUTS; y++)
    winograd_transform_taps(points + y * WINOGRAD_INPUTS * spacing, spacing, half_done[3 * y],
                            half_done[3 * y + 1], half_done[3 * y + 2]);
}

#endif
