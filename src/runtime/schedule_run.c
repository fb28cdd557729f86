/* Runs a schedule. */
#include "base/clock.h"
#include "runtime/chain.h"
#include "runtime/inspect.h"
#include "runtime/tile.h"

/* What the threads need to compute any tile of some tasks. Nothing else shares its cache line. */
typedef struct crew {
  _Alignas(MEMORY_ALIGNMENT) const task *tasks;
  int step; /* within each task */
  char *scratch;
  size_t scratch_size;
  watch *watch;
} crew;

static char *scratch_of(const crew *c, int thread) {
  return c->scratch + (size_t)thread * c->scratch_size;
}

static inline linnet_status run_part(const crew *c, const placed_step *p, range rows,
                                     range channels, int thread, linnet_error *err) {
  return tile_run(p->step, &(tile){.rows = rows,
                                   .channels = channels,
                                   .inputs = p->inputs,
                                   .outputs = p->outputs,
                                   .scratch = scratch_of(c, thread),
                                   .err = err,
                                   .watch = thread == 0 ? c->watch : NULL});
}

static linnet_status run_whole(const crew *c, const placed_step *p, linnet_error *err) {
  return run_part(c, p, (range){0, p->step->rows}, (range){0, p->step->channels}, 0, err);
}

static void run_cut(const crew *c, const task *t, const placed_step *p, int index, int thread) {
  const step *s = p->step;
  range rows = range_cut(s->rows, s->row_grain, p->row_cuts, index / p->channel_cuts);
  range channels =
      range_cut(s->channels, s->channel_grain, p->channel_cuts, index % p->channel_cuts);
  if (thread_may_continue(c->watch, thread, t->work / p->row_cuts))
    run_part(c, p, rows, channels, thread, NULL);
}

static void work_on_task(const void *argument, int job, int index, int thread) {
  const crew *c = argument;
  const task *t = &c->tasks[job];
  if (t->chain)
    chain_run_part(t, index, scratch_of(c, thread), c->watch, thread);
  else
    run_cut(c, t, &t->steps[c->step], index, thread);
}

static void work_on_branch(const void *argument, int job, int branch, int thread) {
  (void)job;
  const crew *c = argument;
  int length = c->tasks->branch_length;
  const task *first = c->tasks + (branch ? length : 0);
  for (const task *t = first; t != first + length; t++)
    for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
      for (int index = 0; index < step_tiles(p); index++)
        run_cut(c, t, p, index, thread);
}

static linnet_status run_task(const schedule *s, engine *e, crew *c, linnet_error *err) {
  const task *t = c->tasks;
  for (c->step = 0; c->step < (t->chain ? 1 : t->step_count); c->step++) {
    int tiles = t->chain ? t->chain->part_count : step_tiles(&t->steps[c->step]);
    if (tiles == 1 && !t->chain)
      TRY(run_whole(c, &t->steps[c->step], err));
    else if (tiles > 1 && s->uses_threads)
      pool_run(e->pool, work_on_task, c, &tiles, 1);
    else
      for (int index = 0; index < tiles; index++)
        work_on_task(c, 0, index, 0);
    TRY(watch_status(c->watch, err));
  }
  return LINNET_OK;
}

static linnet_status run_watched(const schedule *s, engine *e, crew *c, linnet_error *err) {
  double start = clock_seconds();
  TRY(run_task(s, e, c, err));
  double seconds = clock_seconds() - start;
  if (e->observe)
    TRY(task_report(c->tasks, e, seconds, err));
  return e->verify ? task_verify(c->tasks, e, err) : LINNET_OK;
}

/* Runs all the tasks from this one on that the threads can get through without the caller's
   lead. Returns their number. */
static int run_together(const schedule *s, engine *e, crew *c) {
  const task *t = c->tasks;
  if (t->branch_length) {
    pool_run(e->pool, work_on_branch, c, &(int){2}, 1);
    return t->left_in_fork;
  }
  const int *tiles = &s->shared_tiles[t - s->tasks];
  int count = 0;
  while (tiles[count] > 1)
    count++;
  c->step = 0;
  if (count > 0)
    pool_run(e->pool, work_on_task, c, tiles, count);
  return count;
}

static bool is_watched(const engine *e) { return e->observe || e->verify; }

static linnet_status run_tasks(const schedule *s, engine *e, void *const *ports,
                               linnet_error *err) {
  for (const relocation *r = s->in_ports; r != s->in_ports + s->in_port_count; r++)
    r->tensor->data = (char *)ports[r->port] + r->offset;
  crew c = {s->tasks, 0, e->scratch.bytes, s->scratch_size, &e->watch};
  while (c.tasks != s->tasks + s->task_count) {
    TRY(engine_may_continue(e, c.tasks->work, err));
    int count = s->uses_threads && !is_watched(e) ? run_together(s, e, &c) : 0;
    if (count == 0)
      TRY(is_watched(e) ? run_watched(s, e, &c, err) : run_task(s, e, &c, err));
    c.tasks += count ? count : 1;
  }
  return watch_status(c.watch, err);
}

static linnet_status make_room(const schedule *s, engine *e, block *workspace, linnet_error *err) {
  TRY(block_reserve(workspace, s->workspace_size, e->arena->budget, err));
  return block_reserve(&e->scratch, s->scratch_size * (size_t)s->thread_count, e->arena->budget,
                       err);
}

static void settle_in(schedule *s, const block *workspace) {
  if (s->workspace == workspace->bytes)
    return;
  s->workspace = workspace->bytes;
  for (int i = 0; i < s->in_workspace_count; i++)
    s->in_workspace[i].tensor->data = workspace->bytes + s->in_workspace[i].offset;
}

linnet_status schedule_reserve(schedule *s, engine *e, block *workspace, linnet_error *err) {
  TRY(make_room(s, e, workspace, err));
  if (s->shared) {
    TRY(make_room(s->shared, e, workspace, err));
    settle_in(s->shared, workspace);
  }
  settle_in(s, workspace);
  return LINNET_OK;
}

linnet_status schedule_run(schedule *s, engine *e, block *workspace, void *const *ports,
                           linnet_error *err) {
  TRY(engine_check_work(e, e->work += s->work, err));
  TRY(schedule_reserve(s, e, workspace, err));
  if (s->uses_threads || s->shared)
    pool_prepare(e->pool, (s->shared ? s->shared : s)->thread_count);
  /* An observer sees the same steps in each run. */
  if (!s->shared || is_watched(e))
    return run_tasks(s->is_eager ? s->shared : s, e, ports, err);

  double start = clock_seconds();
  TRY(run_tasks(s->pace.shares ? s->shared : s, e, ports, err));
  pace_note_run(&s->pace, clock_seconds() - start);
  return LINNET_OK;
}
