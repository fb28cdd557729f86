/* Makes a schedule, phase by phase. */
#include "runtime/schedule.h"
#include "ops/ops.h"

/* A shorter run than the first never gains from threads. One above the second is expected to, even
   if they must be woken. Where they are expected to save more than the third, that is not put to
   the test, which would slow some runs too much. */
#define SHORTEST_SHARED_RUN 15e-6
#define SHORTEST_EAGER_RUN 150e-6
#define CERTAIN_SAVING 500e-6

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

double tasks_seconds(const task *tasks, int count) {
  double seconds = 0;
  for (const task *t = tasks; t != tasks + count; t++)
    for (int i = 0; i < t->step_count; i++)
      seconds += step_seconds(t->steps[i].step);
  return seconds;
}

static void weigh_tasks(const schedule *s) {
  for (task *t = s->tasks; t != s->tasks + s->task_count; t++) {
    t->work = TASK_WORK;
    for (int i = 0; i < t->step_count; i++)
      t->work += t->steps[i].step->multiplies + step_bytes(t->steps[i].step);
  }
}

/* The phases that depend on whether there are threads. */
static linnet_status arrange(schedule *s, const engine *e, linnet_error *err) {
  TRY(schedule_chains(s, e, err));
  if (s->uses_threads)
    schedule_forks(s, e);
  TRY(schedule_tiles(s, e, err));
  weigh_tasks(s);
  s->scratch_size = (size_t)round_up((int64_t)s->scratch_size, MEMORY_ALIGNMENT);
  return schedule_memory(s, err);
}

/* The copy has the same steps, and its own of all that `arrange` changes. */
static linnet_status copy_schedule(const schedule *s, schedule **made, linnet_error *err) {
  schedule *copy = *made = arena_copy(s->arena, s, sizeof *s);
  if (!copy)
    return budget_exhausted(s->arena->budget, err);
  copy->tasks = arena_copy(s->arena, s->tasks, (size_t)s->task_count * sizeof(task));
  copy->places = arena_copy(s->arena, s->places, (size_t)s->graph->value_count * sizeof(place));
  bool ok = copy->tasks && copy->places;
  for (task *t = copy->tasks; ok && t != copy->tasks + s->task_count; t++) {
    t->steps = arena_copy(s->arena, t->steps, (size_t)t->step_count * sizeof(placed_step));
    ok = t->steps != NULL;
  }
  return ok ? LINNET_OK : budget_exhausted(s->arena->budget, err);
}

linnet_status schedule_create(schedule *s, engine *e, graph *g, const tensor *inputs,
                              const tensor *outputs, linnet_error *err) {
  *s = (schedule){.arena = g->arena, .graph = g, .thread_count = 1};
  TRY(weigh_graph(s, e, err));
  TRY(schedule_partition(s, e, err));
  TRY(schedule_groups(s, e, err));
  TRY(schedule_views(s, inputs, outputs, err));

  double seconds = e->threads > 1 ? tasks_seconds(s->tasks, s->task_count) : 0;
  if (seconds < SHORTEST_SHARED_RUN)
    return arrange(s, e, err);

  schedule *shared = NULL;
  TRY(copy_schedule(s, &shared, err));
  shared->uses_threads = true;
  TRY(arrange(shared, e, err));
  if (shared->saved_seconds > CERTAIN_SAVING) {
    *s = *shared;
    return LINNET_OK;
  }
  if (shared->uses_threads) {
    s->shared = shared;
    s->pace.shares = s->is_eager = seconds >= SHORTEST_EAGER_RUN;
  }
  return arrange(s, e, err);
}
