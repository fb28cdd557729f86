/* Finds depth-first chains, and works out beforehand every band that they will compute. */
#include "runtime/chain.h"

#include <string.h>

#include "runtime/tile.h"

/* Consecutive tasks, of one step each, under consideration. */
typedef struct candidate {
  const schedule *schedule;
  const task *tasks;
  int length;
  chain chain;
  double row_seconds[MAX_LINKS], meeting_seconds[MAX_LINKS];
} candidate;

static const step *step_at(const candidate *c, int link) { return c->tasks[link].steps[0].step; }
static value *result_at(const candidate *c, int link) { return step_at(c, link)->outputs[0].value; }

static bool is_linkable(const task *t) {
  const step *s = t->steps[0].step;
  return t->step_count == 1 && s->needs && s->output_count == 1 &&
         s->input_count <= MAX_LINK_INPUTS;
}

/* Whether a value could live in a window: it owns its memory, and shares it with no other. */
static bool is_private(const schedule *s, const value *v) {
  const place *p = &s->places[v->id];
  return p->root == v && !p->is_shared && !p->port;
}

/* Bands */

/* The rows of a link's result that exist: from `first` up to `end`. */
typedef struct window_state {
  int64_t first, end;
} window_state;

/* Rounds the end of a range up to the step's grain, which starts anew with each image. */
static int64_t grain_end(const step *s, int64_t end) {
  int64_t height = s->outputs[0].value->info.dims[1];
  int64_t image_start = (end - 1) / height * height;
  return image_start + min_i64(round_up(end - image_start, s->row_grain), height);
}

/* Works backwards from the last link's rows to those that each link must add (`fresh`), and to the
   first that it must keep, for now or for a later band. */
static void find_fresh_rows(const candidate *c, const window_state *windows, range *fresh,
                            int64_t *kept) {
  for (int link = 0; link < c->length - 1; link++) {
    fresh[link] = (range){0, 0};
    kept[link] = INT64_MAX;
  }
  for (int link = c->length - 1; link >= 0; link--) {
    const step *s = step_at(c, link);
    if (link < c->length - 1) {
      int64_t begin = max_i64(windows[link].end, min_i64(kept[link], s->rows));
      fresh[link] = (range){begin, fresh[link].end > begin ? grain_end(s, fresh[link].end) : begin};
    }
    bool is_idle = range_size(fresh[link]) == 0;
    if (is_idle && fresh[link].begin == s->rows)
      continue;
    range next = is_idle ? (range){fresh[link].begin, fresh[link].begin + 1} : fresh[link];
    for (int i = 0; i < s->input_count; i++) {
      int source = c->chain.links[link].sources[i];
      if (source < 0)
        continue;
      range needed = s->needs(s, i, next);
      kept[source] = min_i64(kept[source], needed.begin);
      if (!is_idle)
        fresh[source].end = max_i64(fresh[source].end, needed.end);
    }
  }
}

/* Plans the bands that make `rows` of the last link, `height` at a time, and grows the windows to
   suit. Stores them if `bands` is not NULL. Adds their time to *seconds, and returns their
   count. */
static int plan_part(candidate *c, range rows, int64_t height, band *bands, double *seconds) {
  window_state windows[MAX_LINKS] = {0};
  range fresh[MAX_LINKS];
  int64_t kept[MAX_LINKS];
  int last = c->length - 1;
  int count = 0;
  for (int64_t row = rows.begin; row < rows.end; row = fresh[last].end) {
    int64_t end = grain_end(step_at(c, last), min_i64(row + height, rows.end));
    fresh[last] = (range){row, min_i64(end, rows.end)};
    kept[last] = row;
    find_fresh_rows(c, windows, fresh, kept);
    for (int link = 0; link <= last; link++) {
      if (range_size(fresh[link]) == 0)
        continue;
      int64_t first = min_i64(kept[link], fresh[link].begin);
      if (bands)
        bands[count] = (band){link, fresh[link], first, first - windows[link].first};
      count++;
      windows[link] = (window_state){first, fresh[link].end};
      chain_link *l = &c->chain.links[link];
      l->window_rows = link == last ? 0 : max_i64(l->window_rows, fresh[link].end - first);
      *seconds += c->row_seconds[link] * (double)range_size(fresh[link]);
    }
  }
  return count;
}

/* Choosing */

/* What it costs to write a byte out of a core's own cache and to read it back. */
#define SPILL_SECONDS_PER_BYTE (1 / 45e9)
/* What it costs a thread that the workspace is reused, for each byte of a tensor. */
#define RECLAIM_SECONDS_PER_BYTE (1 / 100e9)
/* What one call of a step costs, with the refilling of the first-level cache. */
#define BAND_SECONDS 0.25e-6
/* The pixels that a band leaves over, in part of a register tile, cost about this many whole
   ones. */
#define WASTED_PIXELS 1.0

static bool reads(const step *s, const value *v) {
  for (int i = 0; i < s->input_count; i++)
    if (s->inputs[i].value == v)
      return true;
  return false;
}

/* The bytes that a band of `height` rows of the last link keeps in cache, roughly. */
static double band_bytes(const candidate *c, int64_t height) {
  enum { HALO_ROWS = 2 };
  double share = (double)height / (double)step_at(c, c->length - 1)->rows;
  double bytes = 0;
  for (int link = 0; link < c->length; link++) {
    const step *s = step_at(c, link);
    double rows = share * (double)s->rows + (double)max_i64(s->row_grain - 1, HALO_ROWS / 2);
    bytes += (double)s->weight_bytes + rows * (double)c->chain.links[link].row_bytes;
  }
  return bytes;
}

/* The tallest band that fits in so many bytes; 0 if none does. */
static int64_t height_within(const candidate *c, double room) {
  const step *last = step_at(c, c->length - 1);
  double fixed = band_bytes(c, 0);
  int64_t height = (int64_t)((room - fixed) / (band_bytes(c, 1) - fixed));
  return clamp_i64(height / last->row_grain * last->row_grain, 0, last->rows);
}

static int64_t cached_height(const candidate *c, const engine *e) {
  return height_within(c, 0.6 * (double)e->cache_bytes);
}

/* Threads can gain from a chain even if its bands overflow the cache. */
static int64_t band_height(const candidate *c, const engine *e) {
  int64_t height = cached_height(c, e);
  bool may_overflow = height == 0 && c->schedule->uses_threads;
  return may_overflow ? height_within(c, 3 * (double)e->cache_bytes) : height;
}

static int part_count(const candidate *c, const engine *e) {
  const step *last = step_at(c, c->length - 1);
  return c->schedule->uses_threads ? (int)min_i64(e->threads, ceil_div(last->rows, last->row_grain))
                                   : 1;
}

static range part_rows(const candidate *c, int parts, int part) {
  const step *last = step_at(c, c->length - 1);
  return range_cut(last->rows, last->row_grain, parts, part);
}

/* The rows that are computed twice where parts meet, in seconds. One cut stands for all. */
static double halo_seconds(candidate *c, int parts) {
  if (parts == 1)
    return 0;
  double apart = 0;
  double whole = 0;
  for (int half = 0; half < 2; half++)
    plan_part(c, part_rows(c, 2, half), MAX_ELEMENTS, NULL, &apart);
  plan_part(c, part_rows(c, 1, 0), MAX_ELEMENTS, NULL, &whole);
  return (apart - whole) * (parts - 1);
}

/* What each thread is spared by having a link's inputs in its own windows: waiting for the others,
   fetching their rows, and winning back the parts of the workspace that they wrote last. */
static double meeting_seconds(const candidate *c, int link) {
  const step *s = step_at(c, link);
  double seconds = link > 0 ? MEETING_SECONDS : 0;
  for (int i = 0; i < s->input_count; i++)
    if (c->chain.links[link].sources[i] >= 0)
      seconds += step_halo_bytes(s, i) / CROSSING_BYTES_PER_SECOND +
                 (double)info_bytes(&s->inputs[i].value->info) * RECLAIM_SECONDS_PER_BYTE;
  return seconds;
}

/* The time that running the candidate as a chain would save. */
static double saving(candidate *c, const engine *e) {
  int64_t height = band_height(c, e);
  int parts = part_count(c, e);
  int threads = c->schedule->uses_threads ? e->threads : 1;
  if (height == 0 || parts < threads)
    return 0;
  double bands = (double)ceil_div(step_at(c, c->length - 1)->rows, height);
  double seconds = -halo_seconds(c, parts);
  bool is_cached = cached_height(c, e) > 0;
  for (int link = 0; link < c->length; link++) {
    const tensor_info *result = &result_at(c, link)->info;
    double pixel_seconds = c->row_seconds[link] / (double)result->dims[2];
    seconds -= bands * (BAND_SECONDS + WASTED_PIXELS * pixel_seconds);
    /* Of a tensor that is small beside the cache, most is still there when the next step reads
       it. */
    double spilled = (double)info_bytes(result) - 0.3 * (double)e->cache_bytes * threads;
    if (link < c->length - 1 && spilled > 0 && is_cached)
      seconds += spilled * SPILL_SECONDS_PER_BYTE;
    seconds += threads * c->meeting_seconds[link];
  }
  return seconds;
}

/* Adds the next task. `readers` counts, for each value, the tasks that read it; `unread` keeps how
   many of those each link still lacks. Returns whether only the last link's result is left open. */
static bool extend(candidate *c, const int *readers, int *unread) {
  int link = c->length++;
  const step *s = step_at(c, link);
  chain_link *l = &c->chain.links[link];
  const value *result = result_at(c, link);
  const int64_t *strides = c->schedule->places[result->id].strides;
  *l = (chain_link){.row_bytes = strides[1] * (int64_t)linnet_dtype_size(result->info.dtype)};
  unread[link] = readers[result->id];
  for (int i = 0; i < MAX_LINK_INPUTS; i++)
    l->sources[i] = -1;
  bool is_closed = true;
  for (int source = 0; source < link; source++) {
    for (int i = 0; i < s->input_count; i++)
      if (s->inputs[i].value == result_at(c, source))
        l->sources[i] = source;
    unread[source] -= reads(s, result_at(c, source));
    is_closed &= unread[source] == 0;
  }
  c->row_seconds[link] = step_seconds(s) / (double)s->rows;
  c->meeting_seconds[link] = c->schedule->uses_threads ? meeting_seconds(c, link) : 0;
  return is_closed;
}

/* Whether a chain may go on past its last link. */
static bool is_open_ended(const candidate *c, const engine *e, const int *readers) {
  const value *v = result_at(c, c->length - 1);
  return c->length < MAX_LINKS && is_private(c->schedule, v) && readers[v->id] > 0 &&
         band_bytes(c, 0) < (double)e->cache_bytes;
}

/* The best way to run the tasks from one on: the length of the chain that starts there. */
typedef struct choice {
  double saving;
  int length;
} choice;

static void choose_chains(const schedule *s, const engine *e, const int *readers, choice *best) {
  for (int first = s->task_count - 1; first >= 0; first--) {
    best[first] = (choice){best[first + 1].saving, 1};
    candidate c;
    c.schedule = s;
    c.tasks = &s->tasks[first];
    c.length = 0;
    int unread[MAX_LINKS];
    bool may_gain = s->uses_threads;
    while (first + c.length < s->task_count && is_linkable(&c.tasks[c.length])) {
      if (extend(&c, readers, unread) && may_gain) {
        double total = saving(&c, e) + best[first + c.length].saving;
        if (total > best[first].saving)
          best[first] = (choice){total, c.length};
      }
      if (!is_open_ended(&c, e, readers))
        break;
      may_gain |= info_bytes(&result_at(&c, c.length - 1)->info) > e->cache_bytes / 4;
    }
  }
}

/* Building */

static linnet_status plan_bands(schedule *s, candidate *c, const engine *e, linnet_error *err) {
  chain *made = &c->chain;
  int64_t height = band_height(c, e);
  made->part_count = part_count(c, e);
  TRY_NEW(made->parts, s->arena, made->part_count, err);
  for (int i = 0; i < made->part_count; i++) {
    chain_part *part = &made->parts[i];
    range rows = part_rows(c, made->part_count, i);
    double seconds = 0;
    part->band_count = plan_part(c, rows, height, NULL, &seconds);
    TRY_NEW(part->bands, s->arena, part->band_count, err);
    plan_part(c, rows, height, part->bands, &seconds);
  }

  size_t step_scratch = 0;
  for (int link = 0; link < c->length; link++) {
    chain_link *l = &made->links[link];
    l->window_offset = made->scratch_offset;
    made->scratch_offset += (size_t)round_up(l->window_rows * l->row_bytes, MEMORY_ALIGNMENT);
    if (step_at(c, link)->scratch_size > step_scratch)
      step_scratch = step_at(c, link)->scratch_size;
  }
  if (made->scratch_offset + step_scratch > s->scratch_size)
    s->scratch_size = made->scratch_offset + step_scratch;
  return LINNET_OK;
}

static linnet_status join(schedule *s, const engine *e, const int *readers, const task *tasks,
                          int length, task *joined, linnet_error *err) {
  candidate c = {.schedule = s, .tasks = tasks};
  int unread[MAX_LINKS];
  int node_count = 0;
  while (c.length < length) {
    node_count += tasks[c.length].node_count;
    extend(&c, readers, unread);
  }
  TRY(plan_bands(s, &c, e, err));

  task made = {.backend = tasks[0].backend, .step_count = length};
  TRY_NEW(made.chain, s->arena, 1, err);
  TRY_NEW(made.steps, s->arena, length, err);
  TRY_NEW(made.nodes, s->arena, node_count, err);
  *made.chain = c.chain;
  for (int link = 0; link < length; link++) {
    made.steps[link] = tasks[link].steps[0];
    memcpy(made.nodes + made.node_count, tasks[link].nodes,
           (size_t)tasks[link].node_count * sizeof(node *));
    made.node_count += tasks[link].node_count;
    s->places[result_at(&c, link)->id].in_chain = link < length - 1;
  }
  *joined = made;
  return LINNET_OK;
}

static void count_readers(const schedule *s, int *readers) {
  for (const task *t = s->tasks; t != s->tasks + s->task_count; t++)
    for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
      for (int i = 0; i < p->step->input_count; i++) {
        const value *v = p->step->inputs[i].value;
        bool is_repeat = false;
        for (int earlier = 0; earlier < min_i64(i, MAX_LINK_INPUTS); earlier++)
          is_repeat |= p->step->inputs[earlier].value == v;
        if (v && !is_repeat)
          readers[v->id]++;
      }
}

linnet_status schedule_chains(schedule *s, const engine *e, linnet_error *err) {
  int *readers = NULL;
  choice *best = NULL;
  TRY_NEW(readers, s->arena, s->graph->value_count, err);
  TRY_NEW(best, s->arena, s->task_count + 1, err);
  count_readers(s, readers);
  choose_chains(s, e, readers, best);

  int kept = 0;
  for (int first = 0; first < s->task_count; first += best[first].length, kept++) {
    if (best[first].length == 1)
      s->tasks[kept] = s->tasks[first];
    else
      TRY(join(s, e, readers, &s->tasks[first], best[first].length, &s->tasks[kept], err));
  }
  s->task_count = kept;
  return LINNET_OK;
}
