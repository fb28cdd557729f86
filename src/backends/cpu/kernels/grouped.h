/* Convolution whose groups are so narrow that several share a vector. */
#ifndef LINNET_KERNELS_GROUPED_H
#define LINNET_KERNELS_GROUPED_H

#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/kernels/rows.h"

/* The weights are [vector of channels][tap][k][lane], in whole vectors. Each is that from input
 * channel `lane` to output channel `lane ^ k`, for every k below the groups' width. */
typedef struct {
  matrix_rows windows;
  const float *weights;
  size_t channels;
  float_finish finish;
} grouped_job;

typedef void grouped_function(const grouped_job *job);

enum { GROUPED_WIDTHS = 3 };

typedef struct grouped_kernels {
  /* For groups of 2, 4 and 8 channels; NULL where one would fill a vector, or those have 4 lanes.
   */
  grouped_function *by_width[GROUPED_WIDTHS];
} grouped_kernels;

#endif
