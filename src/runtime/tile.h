/* Runs one tile in the right floating-point mode. */
#ifndef LINNET_RUNTIME_TILE_H
#define LINNET_RUNTIME_TILE_H

#include "backends/step.h"
#include "base/float_mode.h"

/* Sums of products take denormals as zero: they add nothing there but time. All else keeps them. */
static inline linnet_status tile_run(const step *s, const tile *t) {
  if (s->multiplies == 0 || s->integer)
    return s->run(s, t);
  float_mode_set(FLOAT_MODE_FLUSHED);
  linnet_status status = s->run(s, t);
  float_mode_set(FLOAT_MODE_EXACT);
  return status;
}

/* Only the caller's thread looks at the clock and polls. */
static inline bool thread_may_continue(watch *w, int thread, double work) {
  return thread == 0 ? watch_allows(w, work) : !watch_is_stopped(w);
}

/* The multiple of `grain` that is nearest to an even cut, so that steps with different grains give
   each thread nearly the same rows. No piece is left empty. */
static inline int64_t cut_position(int64_t size, int64_t grain, int cuts, int index) {
  int64_t nearest = (int64_t)((double)size * index / ((double)grain * cuts) + 0.5);
  return index == cuts ? size
                       : clamp_i64(nearest, index, ceil_div(size, grain) - (cuts - index)) * grain;
}

/* The `index`th of `cuts` nearly equal pieces of `size`. There are at most as many as grains. */
static inline range range_cut(int64_t size, int64_t grain, int cuts, int index) {
  if (cuts == 1)
    return (range){0, size};
  return (range){cut_position(size, grain, cuts, index),
                 cut_position(size, grain, cuts, index + 1)};
}

#endif
