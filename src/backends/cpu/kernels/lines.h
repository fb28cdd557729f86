/* Functions of whole lines of floats: reductions, softmax and normalization. */
#ifndef LINNET_KERNELS_LINES_H
#define LINNET_KERNELS_LINES_H

#include <stdbool.h>
#include <stddef.h>

typedef enum line_function {
  LINE_SUM, /* times the factor */
  LINE_PRODUCT,
  LINE_MIN,
  LINE_MAX,
  LINE_ARGMIN, /* these two give int64, for lines of up to MAX_INDEXED_LENGTH */
  LINE_ARGMAX,
  LINE_SOFTMAX, /* this and the rest give a whole line; x is times a positive factor */
  LINE_LOG_SOFTMAX,
  LINE_STANDARDIZE, /* this and the rest take an epsilon, a scale and a bias */
  LINE_RMS,
  LINE_L2,
  LINE_FUNCTION_COUNT
} line_function;

enum { MAX_INDEXED_LENGTH = 1 << 24 };

/* Steps are in floats. Reductions give adjacent results. Others may work in place. */
typedef struct line_job {
  line_function function;
  /* Along: a line's elements are adjacent, and a step leads to the next line. Otherwise the lines
   * are adjacent, and a step leads to their next elements. */
  bool along;
  const float *input;
  void *output;
  size_t count, length; /* of lines, and of each */
  ptrdiff_t input_step, output_step;
  float factor, epsilon;
  const float *scale, *bias; /* or NULL */
  bool per_line;             /* these have an item for each line, not for each place in a line */
  bool last_index;
  float *sums; /* if given, a softmax leaves its lines undivided and puts their sums here */
} line_job;

/* Running sums or products of adjacent lines, which are kept in double. Steps may be negative. */
typedef struct running_job {
  const float *input;
  float *output;
  size_t count, length;
  ptrdiff_t step;
  bool multiplies;
} running_job;

typedef struct lines_kernels {
  size_t lanes;
  /* A line's result does not depend on which other lines are in the job. */
  void (*run)(const line_job *job);
  void (*cumulate)(const running_job *job);
} lines_kernels;

#endif
