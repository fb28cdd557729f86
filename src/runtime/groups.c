/* Has the back ends compile their nodes, and collects the steps that they make. */
#include <math.h>

#include "runtime/schedule.h"

/* Compiles the group that starts at `n` into the task at the position of the group's last node. */
static linnet_status compile_group(compiler *c, node *n, task *tasks) {
  group made = {.backend = c->owners[n->id]};
  c->group = &made;
  linnet_status status = compiler_absorb(c, n);
  if (status == LINNET_OK)
    status = made.backend->compile(c, n);
  c->group = NULL;
  if (status != LINNET_OK)
    return node_blame(c->err, status, n);

  task *t = &tasks[made.nodes[made.node_count - 1]->id];
  *t = (task){made.backend, made.nodes, NULL, made.node_count, made.step_count};
  TRY_NEW(t->steps, c->arena, made.step_count, c->err);
  for (int i = 0; i < made.step_count; i++)
    t->steps[i] = (placed_step){.step = made.steps[i], .row_cuts = 1, .channel_cuts = 1};
  return LINNET_OK;
}

/* Half of what the limit leaves beside the model and an estimate of the working memory. It must not
   depend on what other sessions hold just now, since the choice of algorithm affects the
   rounding. */
static int64_t spare_bytes(const graph *g) {
  double widest = 0;
  FOR_EACH_NODE (n, g) {
    double bytes = 0;
    for (int i = 0; i < n->input_count; i++)
      bytes += node_value(n, i) ? (double)info_bytes(node_input(n, i)) : 0;
    for (int i = 0; i < n->output_count; i++)
      bytes += (double)info_bytes(node_output(n, i));
    widest = fmax(widest, bytes);
  }
  const budget *b = g->arena->budget;
  return (int64_t)fmax(((double)(b->limits.memory_bytes - b->bytes_loaded) - 2 * widest) / 2, 0);
}

linnet_status schedule_groups(schedule *s, const engine *e, linnet_error *err) {
  compiler c = {
      .graph = s->graph, .arena = s->arena, .err = err, .spare_bytes = spare_bytes(s->graph)};
  TRY_NEW(c.owners, s->arena, s->graph->node_count, err);
  TRY_NEW(s->tasks, s->arena, s->graph->node_count, err);
  FOR_EACH_NODE (n, s->graph)
    c.owners[n->id] = e->backends[s->owners[n->id]];
  FOR_EACH_NODE (n, s->graph) {
    TRY(watch_check(s->arena->watch, WORK_PER_LOOK, err));
    c.context = e->contexts[s->owners[n->id]];
    if (c.owners[n->id])
      TRY(compile_group(&c, n, s->tasks));
  }
  for (int i = 0; i < s->graph->node_count; i++)
    if (s->tasks[i].step_count > 0)
      s->tasks[s->task_count++] = s->tasks[i];
  return LINNET_OK;
}
