/* Tells long work when to give up: on cancellation, at a deadline, or if the caller's poll says
   so. */
#ifndef LINNET_BASE_WATCH_H
#define LINNET_BASE_WATCH_H

#include <linnet/linnet.h>
#include <stdatomic.h>

typedef struct watch {
  double time_allowed; /* 0 for no deadline */
  linnet_poll *poll;
  void *poll_context;

  /* Of the work in progress */
  bool is_late;
  double deadline, next_poll;
  double unwatched_work;
  /* Other threads touch only this, so it has a cache line of its own. */
  _Alignas(64) atomic_bool is_stopped;
} watch;

/* Elements or multiplies between readings of the clock, so that a short run never reads it. */
#define WORK_PER_LOOK 4e6

/* What building, rewriting or compiling one node counts as. */
#define NODE_WORK 1e4

void watch_begin(watch *w);
void watch_look(watch *w);

static inline bool watch_is_stopped(const watch *w) {
  return atomic_load_explicit(&w->is_stopped, memory_order_relaxed);
}

/* Whether to do this much more work. `w` may be NULL. Work that is given up leaves its results
   unfinished, and whoever started it learns of that from watch_status. */
static inline bool watch_allows(watch *w, double work) {
  if (w && (w->unwatched_work += work) >= WORK_PER_LOOK)
    watch_look(w);
  return !w || !watch_is_stopped(w);
}

linnet_status watch_failure(const watch *w, linnet_error *err);

static inline linnet_status watch_status(const watch *w, linnet_error *err) {
  return watch_is_stopped(w) ? watch_failure(w, err) : LINNET_OK;
}

/* watch_allows, as a status. */
static inline linnet_status watch_check(watch *w, double work, linnet_error *err) {
  return watch_allows(w, work) ? LINNET_OK : watch_failure(w, err);
}

#endif
