/* A step that applies a function to each line of a float32 tensor along some adjacent axes. */
#ifndef LINNET_BACKENDS_CPU_LINES_H
#define LINNET_BACKENDS_CPU_LINES_H

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/lines.h"

typedef struct line_step {
  const char *kernel;
  value *input, *output;
  value *scale, *bias; /* or NULL */
  int first_axis, end_axis;
  line_job job; /* the function and its options */
} line_step;

linnet_status add_line_step(compiler *c, const line_step *description);

/* The first run of masked axes that starts at `from` or later; empty if there is none. Axes of size
   1 may lie within it, but do not make one. */
range next_masked_run(const tensor_info *x, unsigned mask, int from);

/* Whether these axes are a large image's, whose rows are best reduced one by one first, so that
   each thread can take the rows that it wrote. */
bool is_reduced_by_rows(const tensor_info *x, range axes);

#endif
