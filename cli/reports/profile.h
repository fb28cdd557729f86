/* Each step's time beside its floor: the least that one core of this machine could take. */
#ifndef LINNET_CLI_PROFILE_H
#define LINNET_CLI_PROFILE_H

#include "job.h"

typedef struct profile_step {
  const char *name, *op, *backend, *kernel, *output;
  int node_count;
  const int *node_ids;
  double multiplies, bytes, floor;
  double seconds; /* the least over the runs, which is the least disturbed by other work */
} profile_step;

typedef struct profile {
  linnet_machine machine;
  int step_count;
  profile_step *steps;
} profile;

profile take_profile(job *j, int runs);
void print_profile(const profile *p);
void write_profile(const profile *p); /* as the JSON member "steps" */

/* trace.c: the steps, laid end to end. */
void save_trace(const profile *p, const char *path);

#endif
