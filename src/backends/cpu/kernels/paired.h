/* A matrix tile for processors whose adders work beside their multipliers. Half of its columns take
 * two steps of the depth with one multiply, by Winograd's identity
 *
 *   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
 *
 * The sums of a0 a1 and of b0 b1 are made once for each row and column. Every second pair takes the
 * same identity with b negated, so that those sums stay small when all of a row is positive.
 *
 * The identity is only as accurate as the plain product if a and b are alike in size. So each row
 * and each of those columns is scaled by a power of two, and a row or a panel that this cannot
 * balance is left to the plain tile. */
#ifndef LINNET_KERNELS_PAIRED_H
#define LINNET_KERNELS_PAIRED_H

#include <stdint.h>

#include "backends/cpu/kernels/matrix.h"

enum {
  PAIRED_PANEL_COLUMNS = 64,
  PAIRED_COLUMNS = 32,  /* the first of each panel */
  PAIRED_DEPTH_UNIT = 4 /* of which each tap's depth is a multiple */
};

/* The share of the multiplies that is left. */
#define PAIRED_MULTIPLIES 0.75

/* What the tile knows of a panel, which itself stays as the plain tile reads it. */
typedef struct {
  _Alignas(CACHE_LINE) int32_t scaling[PAIRED_COLUMNS]; /* to add to the bits of a weight */
  float unscaling[PAIRED_COLUMNS];
  float corrections[PAIRED_COLUMNS]; /* take the products b0 b1 out of the sum */
  int32_t is_balanced;
} paired_panel;

/* This follows the values of each scaled row. */
typedef struct {
  float correction; /* takes the products a0 a1 out of the sum */
  float unscaling;
  bool is_balanced;
} paired_row;

/* Its rows are scaled ones, and all balanced. */
typedef struct {
  matrix_job matrix;
  const paired_panel *panel;
} paired_job;

/* All NULL where the registers are too few. `strengths` has a float for each step of the depth: the
 * size of its scaled weights, in the panel where that is least, and at most 1. */
typedef struct paired_kernels {
  const matrix_tile *tile; /* whose functions take a paired_job */
  /* Lowers the strengths, if the panel is balanced. */
  void (*balance_panel)(paired_panel *balance, float *strengths, const float *panel, size_t depth);
  /* Copies each row, with its taps end to end, to `step` floats after the last. */
  void (*scale_rows)(float *scaled, size_t step, const matrix_rows *rows, const float *strengths);
} paired_kernels;

#endif
