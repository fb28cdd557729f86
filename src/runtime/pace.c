#include "runtime/pace.h"

/* A round is long enough for workers to wake, and for caches to fill. So the first after a change
   of way is not counted. */
#define SHORTEST_ROUND 200e-6
enum { FEWEST_RUNS = 2, FEWEST_ROUNDS = 8, MOST_WINS = 3 };

/* Sharing occupies other cores, and must gain at least this much for it. */
#define LEAST_SPEEDUP 1.03

static void end_trial(pace *p, double usual, double tried) {
  bool is_better = p->shares ? tried * LEAST_SPEEDUP < usual : tried < usual * LEAST_SPEEDUP;
  *p = is_better ? (pace){.shares = p->shares}
                 : (pace){.shares = !p->shares, .wins = p->wins + (p->wins < MOST_WINS)};
}

void pace_note_run(pace *p, double seconds) {
  p->seconds += seconds;
  if (++p->runs < FEWEST_RUNS || p->seconds < SHORTEST_ROUND)
    return;
  double mean = p->seconds / p->runs;
  p->seconds = p->runs = 0;

  int usual_rounds = FEWEST_ROUNDS << 2 * p->wins;
  int round = p->round++;
  if (round >= 1 && round <= usual_rounds)
    p->usual_seconds += mean;
  if (round == usual_rounds)
    p->shares = !p->shares;
  if (round == usual_rounds + 2)
    end_trial(p, p->usual_seconds / usual_rounds, mean);
}
