/* Chooses between a plan's lone and shared schedules, by timing its own runs.

   Whether a short run gains from threads depends on what no cost model knows: how far apart the
   system has put them, whether they have fallen asleep between runs, and what else is running. */
#ifndef LINNET_RUNTIME_PACE_H
#define LINNET_RUNTIME_PACE_H

#include <stdbool.h>

/* Runs are timed in rounds. A cycle is some rounds of the usual way, and a trial of the other. */
typedef struct pace {
  bool shares; /* the way for the next run */
  int wins;    /* of the usual way, in a row; each makes the cycle four times as long */
  int round, runs;
  double seconds;       /* of this round's runs */
  double usual_seconds; /* the sum, over this cycle's rounds, of a run's mean time */
} pace;

void pace_note_run(pace *p, double seconds);

#endif
