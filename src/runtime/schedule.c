/* Makes a schedule, phase by phase, and runs it. */
#include "base/clock.h"
#include "ops/ops.h"
#include "runtime/chain.h"
#include "runtime/inspect.h"
#include "runtime/tile.h"

/* This comes first, since the tables and the weights of a refused graph could be huge too. */
static linnet_status weigh_graph(schedule *s, const engine *e, linnet_error *err) {
  FOR_EACH_NODE (n, s->graph) {
    /* A view of a large tensor, as in a loop over its rows, costs only what it shows. */
    s->work += TASK_WORK + (n->op->view ? (double)info_elements(node_output(n, 0)) : op_work(n));
    if (engine_check_work(e, s->work, err) != LINNET_OK)
      return node_blame(err, LINNET_ERROR_LIMIT, n);
  }
  return LINNET_OK;
}

static void weigh_tasks(const schedule *s) {
  for (task *t = s->tasks; t != s->tasks + s->task_count; t++) {
    t->work = TASK_WORK;
    for (int i = 0; i < t->step_count; i++)
      t->work += t->steps[i].step->multiplies + step_bytes(t->steps[i].step);
  }
}

linnet_status schedule_create(schedule *s, engine *e, graph *g, const tensor *inputs,
                              const tensor *outputs, linnet_error *err) {
  *s = (schedule){.arena = g->arena, .graph = g};
  TRY(weigh_graph(s, e, err));
  TRY(schedule_partition(s, e, err));
  TRY(schedule_groups(s, e, err));
  TRY(schedule_views(s, inputs, outputs, err));
  s->uses_threads = schedule_wants_threads(s, e);
  TRY(schedule_chains(s, e, err));
  TRY(schedule_tiles(s, e, err));
  weigh_tasks(s);
  s->scratch_size = (size_t)round_up((int64_t)s->scratch_size, MEMORY_ALIGNMENT);
  return schedule_memory(s, err);
}

/* What the threads need to compute any tile of a step, or any part of a chain. */
typedef struct job {
  const task *task;
  const placed_step *placed;
  char *scratch;
  size_t scratch_size;
  watch *watch;
} job;

static linnet_status run_cut(const job *j, int index, int thread, linnet_error *err) {
  const placed_step *p = j->placed;
  const step *s = p->step;
  return tile_run(
      s, &(tile){
             .rows = range_cut(s->rows, s->row_grain, p->row_cuts, index / p->channel_cuts),
             .channels =
                 range_cut(s->channels, s->channel_grain, p->channel_cuts, index % p->channel_cuts),
             .inputs = p->inputs,
             .outputs = p->outputs,
             .scratch = j->scratch + (size_t)thread * j->scratch_size,
             .err = err,
             .watch = thread == 0 ? j->watch : NULL,
         });
}

static void work_on_step(void *argument, int index, int thread) {
  const job *j = argument;
  if (thread_may_continue(j->watch, thread, j->task->work / j->placed->row_cuts))
    run_cut(j, index, thread, NULL);
}

static void work_on_chain(void *argument, int index, int thread) {
  const job *j = argument;
  chain_run_part(j->task, index, j->scratch + (size_t)thread * j->scratch_size, j->watch, thread);
}

static linnet_status run_task(const schedule *s, engine *e, const task *t, linnet_error *err) {
  job j = {t, t->steps, e->scratch.bytes, s->scratch_size, &e->watch};
  if (t->chain) {
    if (t->chain->part_count > 1)
      pool_run(e->pool, work_on_chain, &j, t->chain->part_count);
    else
      work_on_chain(&j, 0, 0);
    return watch_status(j.watch, err);
  }
  for (; j.placed != t->steps + t->step_count; j.placed++) {
    int tiles = j.placed->row_cuts * j.placed->channel_cuts;
    if (tiles == 1)
      TRY(run_cut(&j, 0, 0, err));
    else if (s->uses_threads)
      pool_run(e->pool, work_on_step, &j, tiles);
    else
      for (int index = 0; index < tiles; index++)
        work_on_step(&j, index, 0);
    TRY(watch_status(j.watch, err));
  }
  return LINNET_OK;
}

static linnet_status run_watched(const schedule *s, engine *e, const task *t, linnet_error *err) {
  double start = clock_seconds();
  TRY(run_task(s, e, t, err));
  double seconds = clock_seconds() - start;
  if (e->observe)
    TRY(task_report(t, e, seconds, err));
  return e->verify ? task_verify(t, e, err) : LINNET_OK;
}

linnet_status schedule_reserve(schedule *s, engine *e, block *workspace, linnet_error *err) {
  budget *b = e->arena->budget;
  size_t threads = s->uses_threads ? (size_t)e->threads : 1;
  TRY(block_reserve(workspace, s->workspace_size, b, err));
  TRY(block_reserve(&e->scratch, s->scratch_size * threads, b, err));
  if (s->workspace != workspace->bytes) {
    s->workspace = workspace->bytes;
    for (int i = 0; i < s->in_workspace_count; i++)
      s->in_workspace[i].tensor->data = workspace->bytes + s->in_workspace[i].offset;
  }
  return LINNET_OK;
}

linnet_status schedule_run(schedule *s, engine *e, block *workspace, void *const *ports,
                           linnet_error *err) {
  TRY(engine_check_work(e, e->work += s->work, err));
  TRY(schedule_reserve(s, e, workspace, err));
  for (const relocation *r = s->in_ports; r != s->in_ports + s->in_port_count; r++)
    r->tensor->data = (char *)ports[r->port] + r->offset;
  if (s->uses_threads)
    pool_prepare(e->pool);

  bool is_watched = e->observe || e->verify;
  for (const task *t = s->tasks; t != s->tasks + s->task_count; t++) {
    TRY(engine_may_continue(e, t->work, err));
    TRY(is_watched ? run_watched(s, e, t, err) : run_task(s, e, t, err));
  }
  return LINNET_OK;
}
