/* Tensors and profiles in the forms that Arm NN prints. */
#ifndef LINNET_CLI_ARM_NN_REPORTS_H
#define LINNET_CLI_ARM_NN_REPORTS_H

#include "common/support.h"

/* "NAME: 1 2 3 ". Quantized values are the stored integers. `float_pattern` is printf's. */
void write_tensor_text(FILE *out, const char *name, const linnet_tensor *tensor,
                       const char *float_pattern);

/* A line of JSON for each of a step's results. */
void print_step_results(const linnet_step_event *event);

/* The times of one step, or of the whole, over the runs. */
typedef struct timeline {
  const char *label;
  int count;
  double *seconds;
} timeline;

void add_time(timeline *t, double seconds);
void print_event_profile(const timeline *whole, const timeline *steps, int step_count);

#endif
