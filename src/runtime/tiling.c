/* Decides how the threads share each step.

   Data that moves from one core's cache to another's can cost more than sharing saves, so the steps
   are not judged one by one. Each is tied to the step that makes its largest input; that gives a
   tree, over which dynamic programming finds the cheapest choice for all. */
#include <math.h>

#include "runtime/chain.h"
#include "runtime/tile.h"

/* Tiles beyond one for each thread even out their speeds, but repeat some of a step's set-up. */
#define SHORTEST_SPARE_TILE 40e-6
/* A run can be stopped between tiles, so none should be much longer than this. */
#define LONGEST_TILE 50e-3

typedef enum sharing { ALONE, BY_ROWS, BY_CHANNELS, SHARING_COUNT } sharing;

/* A step, or a whole chain. */
typedef struct unit {
  placed_step *placed; /* NULL for a chain */
  struct unit *source;
  double source_bytes;
  bool is_forked;          /* whether it runs whole, beside another branch */
  bool mixes_channels;     /* whether a range of its channels needs all of its input's */
  double halo;             /* the part of the input that neighbouring cuts by rows both read */
  int cuts[SHARING_COUNT]; /* 1 where that way is not open */
  double seconds[SHARING_COUNT]; /* of it, and then of all that hang from it too */
  sharing chosen;
} unit;

/* Costs */

static int64_t row_grains(const step *s) { return ceil_div(s->rows, s->row_grain); }
static int64_t channel_grains(const step *s) {
  return s->channel_grain ? ceil_div(s->channels, s->channel_grain) : 1;
}

/* Cuts `size` for the threads that `seconds` of work can keep busy. */
static void weigh_cut(unit *u, sharing how, int64_t size, int64_t grain, int threads,
                      double repeated_seconds) {
  double seconds = u->seconds[ALONE];
  int64_t grains = ceil_div(size, grain);
  int cuts = (int)min_i64(min_i64(threads, grains), (int64_t)(seconds / MEETING_SECONDS));
  u->cuts[how] = (int)max_i64(cuts, 1);
  double largest = 0;
  for (int i = 0; i < cuts; i++)
    largest = fmax(largest, (double)range_size(range_cut(size, grain, cuts, i)) / (double)size);
  u->seconds[how] =
      cuts > 1 ? (seconds - repeated_seconds) * largest + repeated_seconds + MEETING_SECONDS
               : INFINITY;
}

static void weigh_step(unit *u, int threads) {
  const step *s = u->placed->step;
  u->seconds[ALONE] = step_seconds(s);
  double weights_seconds = fmin((double)s->weight_bytes / BYTES_PER_SECOND, u->seconds[ALONE]);
  double input_seconds = u->mixes_channels ? u->source_bytes / BYTES_PER_SECOND : 0;
  weigh_cut(u, BY_ROWS, s->rows, s->row_grain, threads, weights_seconds);
  weigh_cut(u, BY_CHANNELS, s->channels, s->channel_grain ? s->channel_grain : s->channels, threads,
            fmin(input_seconds, u->seconds[ALONE]));
}

/* The time that the slowest thread of `u` spends fetching its source's result from other cores. */
static double crossing_seconds(const unit *u, sharing from, sharing to) {
  double read = to == BY_CHANNELS && u->mixes_channels ? 1 : 1.0 / u->cuts[to];
  double own = 0; /* the part of that which the same thread wrote */
  if (from == to && !(to == BY_CHANNELS && u->mixes_channels))
    own = to == BY_ROWS ? read - u->halo : read;
  else if (from != ALONE)
    own = read / u->source->cuts[from];
  return (read - own) * u->source_bytes / CROSSING_BYTES_PER_SECOND;
}

/* The best way for a unit and all that hang from it, given its source's. */
static sharing cheapest(const unit *u, sharing from, double *seconds) {
  sharing best = ALONE;
  *seconds = INFINITY;
  for (sharing to = ALONE; to < SHARING_COUNT; to++) {
    double total = u->seconds[to] + (u->source ? crossing_seconds(u, from, to) : 0);
    if (total < *seconds) {
      *seconds = total;
      best = to;
    }
  }
  return best;
}

/* The tree */

/* `writers` gives, by the id of a root, the last unit to write into it. */
static void tie_to_source(unit *u, const step *s, const schedule *in, unit *const *writers) {
  for (int i = 0; i < s->input_count; i++) {
    const value *v = s->inputs[i].value;
    if (!v || v->constant || (double)info_bytes(&v->info) <= u->source_bytes)
      continue;
    u->source = writers[in->places[v->id].root->id];
    u->source_bytes = (double)info_bytes(&v->info);
    u->halo = step_halo_bytes(s, i) / u->source_bytes;
    int64_t channels = v->info.rank > 0 ? v->info.dims[v->info.rank - 1] : 1;
    double products = (double)channels * (double)info_elements(&s->outputs->value->info);
    u->mixes_channels = s->multiplies >= 0.75 * products; /* the paired tile saves a quarter */
  }
}

static void note_results(unit *u, const step *s, const schedule *in, unit **writers) {
  for (int i = 0; i < s->output_count; i++)
    if (s->outputs[i].value)
      writers[in->places[s->outputs[i].value->id].root->id] = u;
}

/* Returns the end of the units. */
static unit *make_units(const schedule *s, int threads, unit *next, unit **writers) {
  for (const task *t = s->tasks; t != s->tasks + s->task_count; t++) {
    for (placed_step *p = t->steps; p != t->steps + (t->chain ? 1 : t->step_count); p++, next++) {
      *next = (unit){.is_forked = t->left_in_fork > 0, .cuts = {1, 1, 1}};
      tie_to_source(next, p->step, s, writers);
      note_results(next, t->chain ? t->steps[t->step_count - 1].step : p->step, s, writers);
      if (t->chain) {
        next->cuts[BY_ROWS] = t->chain->part_count;
        next->seconds[BY_ROWS] = tasks_seconds(t, 1) / t->chain->part_count;
        next->seconds[ALONE] = next->seconds[BY_CHANNELS] = INFINITY;
      } else {
        next->placed = p;
        weigh_step(next, next->is_forked ? 1 : threads);
      }
    }
  }
  return next;
}

static void cut_step(const unit *u, const engine *e) {
  enum { MOST_TILES_PER_THREAD = 8 };
  placed_step *p = u->placed;
  const step *s = p->step;
  int cuts = u->cuts[u->chosen];
  double seconds = step_seconds(s) / cuts;
  /* Threads that are left over cut the other way. */
  int64_t spare = min_i64(e->threads / cuts, (int64_t)(seconds / (8 * MEETING_SECONDS)));
  if (u->chosen == BY_CHANNELS) {
    p->channel_cuts = cuts;
    p->row_cuts = (int)clamp_i64(spare, 1, row_grains(s));
  } else if (u->chosen == BY_ROWS) {
    p->channel_cuts = (int)clamp_i64(spare, 1, channel_grains(s));
    int64_t each =
        s->weight_bytes > e->cache_bytes / 2 ? 1 : (int64_t)(seconds / SHORTEST_SPARE_TILE);
    p->row_cuts =
        cuts * (int)clamp_i64(each, 1, min_i64(MOST_TILES_PER_THREAD, row_grains(s) / cuts));
  }
}

static linnet_status share_steps(schedule *s, const engine *e, linnet_error *err) {
  int64_t step_count = 0;
  for (int i = 0; i < s->task_count; i++)
    step_count += s->tasks[i].step_count;
  unit *units = NULL;
  unit **writers = NULL;
  TRY_NEW(units, s->arena, step_count, err);
  TRY_NEW(writers, s->arena, s->graph->value_count, err);
  unit *end = make_units(s, e->threads, units, writers);

  double seconds = 0;
  for (unit *u = end; u-- != units;)
    for (sharing from = ALONE; u->source && from < SHARING_COUNT; from++) {
      cheapest(u, from, &seconds);
      u->source->seconds[from] += seconds;
    }
  bool is_shared = false;
  s->saved_seconds = tasks_seconds(s->tasks, s->task_count);
  for (unit *u = units; u != end; u++) {
    u->chosen = cheapest(u, u->source ? u->source->chosen : ALONE, &seconds);
    s->saved_seconds -= u->source ? 0 : seconds;
    is_shared |= u->cuts[u->chosen] > 1 || u->is_forked;
    if (u->placed)
      cut_step(u, e);
  }
  s->uses_threads = is_shared;
  return LINNET_OK;
}

static void shorten_tiles(placed_step *p) {
  enum { MOST_CUTS = 1 << 16 };
  double cuts = fmin(step_seconds(p->step) / p->channel_cuts / LONGEST_TILE, MOST_CUTS);
  if (cuts > p->row_cuts)
    p->row_cuts = (int)min_i64(round_up((int64_t)cuts, p->row_cuts), row_grains(p->step));
}

static int most_tiles(const task *t) {
  int tiles = t->chain ? t->chain->part_count : t->branch_length ? 2 : 1;
  for (int i = 0; !t->chain && i < t->step_count; i++)
    tiles = (int)max_i64(tiles, step_tiles(&t->steps[i]));
  return tiles;
}

static linnet_status count_shared_tiles(schedule *s, const engine *e, linnet_error *err) {
  TRY_NEW(s->shared_tiles, s->arena, s->task_count + 1, err);
  for (int i = 0; i < s->task_count; i++) {
    const task *t = &s->tasks[i];
    if (t->chain || (t->step_count == 1 && !t->left_in_fork))
      s->shared_tiles[i] = most_tiles(t);
    s->thread_count = (int)clamp_i64(most_tiles(t), s->thread_count, e->threads);
  }
  return LINNET_OK;
}

linnet_status schedule_tiles(schedule *s, const engine *e, linnet_error *err) {
  for (const task *t = s->tasks; t != s->tasks + s->task_count; t++)
    for (int i = 0; !t->chain && i < t->step_count; i++)
      if (t->steps[i].step->scratch_size > s->scratch_size)
        s->scratch_size = t->steps[i].step->scratch_size;
  if (s->uses_threads)
    TRY(share_steps(s, e, err));
  for (const task *t = s->tasks; t != s->tasks + s->task_count; t++)
    for (int i = 0; !t->chain && i < t->step_count; i++)
      shorten_tiles(&t->steps[i]);
  return s->uses_threads ? count_shared_tiles(s, e, err) : LINNET_OK;
}
