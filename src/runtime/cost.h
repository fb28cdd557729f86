/* Rough times on one core. They decide how work is arranged, never what is computed. */
#ifndef LINNET_RUNTIME_COST_H
#define LINNET_RUNTIME_COST_H

#include "backends/step.h"

#define BYTES_PER_SECOND 60e9

/* These are for cores that share no cache, as on a server's separate dies. A byte that crosses is
   fetched by one core, and later taken back by the other to be written again. */
#define MEETING_SECONDS 0.7e-6
#define CROSSING_BYTES_PER_SECOND 5e9

double node_seconds(const node *n);
double step_seconds(const step *s);

/* The bytes that a step must touch. */
double step_bytes(const step *s);

/* The bytes of an input that a cut by rows reads from its neighbour's rows. */
double step_halo_bytes(const step *s, int input);

#endif
