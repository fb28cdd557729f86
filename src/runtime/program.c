/* Finds or makes the plan for each stage, and runs the stages in turn. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "ops/ops.h"
#include "runtime/plan.h"

enum { MOST_PLANS = 16, LEAST_PLANNING_SECONDS = 1 };

static void free_plans_from(plan **link) {
  while (*link) {
    plan *freed = *link;
    *link = freed->older;
    plan_free(freed);
  }
}

void program_free_plans(program *p) { free_plans_from(&p->plans); }

/* Finding */

static bool same_strides(const tensor *a, const tensor *b) {
  for (int axis = 0; axis < a->info.rank; axis++)
    if (a->strides[axis] != b->strides[axis] && a->info.dims[axis] != 1)
      return false;
  return true;
}

static bool same_form(const tensor *a, const tensor *b) {
  return a->info.dtype == b->info.dtype && info_same_shape(&a->info, &b->info) &&
         same_strides(a, b);
}

static bool same_elements(const tensor *given, const void *decided) {
  int64_t elements[MAX_DECIDING_ELEMENTS];
  tensor dense = tensor_dense(&given->info, elements);
  tensor_copy(given, &dense);
  return memcmp(elements, decided, info_bytes(&given->info)) == 0;
}

static bool is_result(const plan *p, int index) {
  return index >= p->input_count && index < p->input_count + p->result_count;
}

/* An output of the wrong shape suits any plan, so that the run goes on to report it. */
static bool suits_outputs(const plan *p, const tensor *outputs, int count) {
  if (p->rest || !outputs)
    return true;
  for (int i = 0; i < count; i++) {
    const tensor *planned = &p->registers[p->exits[i]];
    if (!is_result(p, p->exits[i]))
      continue;
    if (!outputs[i].data || !info_same_shape(&outputs[i].info, &planned->info)) {
      if (p->has_strided_outputs && !tensor_is_dense(planned))
        return false;
    } else if (!same_strides(&outputs[i], planned)) {
      return false;
    }
  }
  return true;
}

static bool suits(const plan *p, const tensor *inputs, const tensor *outputs, int output_count) {
  for (int i = 0; i < p->input_count; i++)
    if (!same_form(&inputs[i], &p->registers[i]) ||
        (p->decided[i] && !same_elements(&inputs[i], p->decided[i])))
      return false;
  return suits_outputs(p, outputs, output_count);
}

/* A poll could use the model, whose lock is held, and so waits. A short deadline is put off, or no
   run would ever get as far as a plan that the next can use. */
static linnet_status plan_under_lock(const program *p, engine *e, const tensor *inputs,
                                     const tensor *outputs, plan **made, linnet_error *err) {
  watch *w = &e->watch;
  linnet_poll *poll = w->poll;
  double deadline = w->deadline;
  lock_take(e->model_lock);
  w->poll = NULL;
  w->deadline = deadline > 0 ? fmax(deadline, clock_seconds() + LEAST_PLANNING_SECONDS) : 0;
  linnet_status status = plan_create(p, e, inputs, outputs, made, err);
  w->poll = poll;
  w->deadline = deadline;
  lock_release(e->model_lock);
  return status;
}

static linnet_status make_plan(const program *p, engine *e, const tensor *inputs,
                               const tensor *outputs, plan **made, linnet_error *err) {
  float_mode callers_mode = float_mode_get();
  float_mode_set(FLOAT_MODE_EXACT);
  linnet_status status = plan_under_lock(p, e, inputs, outputs, made, err);
  float_mode_set(callers_mode);
  /* A loop may plan anew in each iteration, at far more cost than its steps have. */
  e->work += (double)p->graph->node_count * TASK_WORK;
  e->watch.unwatched_work = WORK_PER_LOOK;
  return status;
}

/* Brings a suitable plan to the front of the program's list. */
static linnet_status select_plan(program *p, engine *e, const tensor *inputs, const tensor *outputs,
                                 linnet_error *err) {
  plan **link = &p->plans;
  int passed = 0;
  while (*link && !suits(*link, inputs, outputs, p->graph->output_count)) {
    if (++passed == MOST_PLANS)
      free_plans_from(link);
    else
      link = &(*link)->older;
  }
  plan *chosen = *link;
  if (chosen) {
    *link = chosen->older;
  } else {
    TRY(make_plan(p, e, inputs, outputs, &chosen, err));
  }
  chosen->older = p->plans;
  p->plans = chosen;
  return LINNET_OK;
}

linnet_status program_prepare(program *p, engine *e, const tensor *inputs,
                              const tensor_info **outputs, linnet_error *err) {
  TRY(select_plan(p, e, inputs, NULL, err));
  *outputs = p->plans->output_infos;
  return schedule_reserve(&p->plans->schedule, e, &e->outermost.workspace, err);
}

void program_placement(const program *p, const engine *e, linnet_placement_visitor *visit,
                       void *context) {
  for (; p && p->plans; p = p->plans->rest) {
    const schedule *s = &p->plans->schedule;
    FOR_EACH_NODE (n, s->graph) {
      char chars[1024];
      text reason = text_over(chars, sizeof chars);
      int owner = s->owners[n->id];
      explain_owner(e, n, owner, "; ", &reason);
      visit(context, &(linnet_placement){n->name, n->op->name, e->backends[owner]->name, chars});
    }
    if (p->plans->loop)
      program_placement(&p->plans->loop->body, e, visit, context);
  }
}

/* Running */

/* Gives memory from `results` to each of the tensors that has none. */
static linnet_status provide(tensor *tensors, int count, block *results, engine *e,
                             linnet_error *err) {
  size_t size = 0;
  bool is_needed = false;
  for (int i = 0; i < count; i++) {
    is_needed |= !tensors[i].data;
    size += tensors[i].data ? 0 : aligned_size(info_bytes(&tensors[i].info));
  }
  if (!is_needed)
    return LINNET_OK;
  TRY(block_reserve(results, size, e->arena->budget, err));
  char *next = results->bytes;
  for (int i = 0; i < count; i++)
    if (!tensors[i].data) {
      tensors[i].data = next;
      next += aligned_size(info_bytes(&tensors[i].info));
    }
  return LINNET_OK;
}

static linnet_status run_schedule(plan *p, engine *e, level *at, const tensor *inputs,
                                  linnet_error *err) {
  for (int i = 0; i < p->input_count; i++)
    p->registers[i].data = inputs[i].data;
  for (int i = 0; i < p->input_count + p->result_count; i++)
    p->ports[i] = p->registers[i].data;
  return schedule_run(&p->schedule, e, &at->workspace, p->ports, err);
}

static linnet_status run_early_stage(plan *p, engine *e, level *at, const tensor *inputs,
                                     linnet_error *err) {
  tensor *results = p->registers + p->input_count;
  for (int i = 0; i < p->result_count; i++)
    results[i].data = NULL;
  TRY(provide(results, p->result_count, &at->results, e, err));
  TRY(run_schedule(p, e, at, inputs, err));
  if (p->loop)
    TRY(plan_run_loop(p, e, at, err));
  for (int i = 0; i < p->rest->graph->input_count; i++)
    p->rest_inputs[i] = p->registers[p->exits[i]];
  return LINNET_OK;
}

static linnet_status run_last_stage(plan *p, engine *e, level *at, const tensor *inputs,
                                    tensor *outputs, int count, block *results, linnet_error *err) {
  for (int i = 0; i < count; i++) {
    const tensor_info *info = &p->output_infos[i];
    if (!outputs[i].data)
      outputs[i] = tensor_dense(info, NULL);
    else if (outputs[i].info.dtype != info->dtype || !info_same_shape(&outputs[i].info, info))
      return error_set(err, LINNET_ERROR_ARGUMENT, "output %d is %s, but its buffer is %s", i,
                       info_phrase(info).chars, info_phrase(&outputs[i].info).chars);
  }
  TRY(provide(outputs, count, results, e, err));
  for (int i = 0; i < count; i++)
    if (is_result(p, p->exits[i]))
      p->registers[p->exits[i]].data = outputs[i].data;
  TRY(run_schedule(p, e, at, inputs, err));

  /* These are the outputs that are an input, a constant, or another output. */
  for (int i = 0; i < count; i++)
    if (outputs[i].data != p->registers[p->exits[i]].data)
      tensor_copy(&p->registers[p->exits[i]], &outputs[i]);
  return LINNET_OK;
}

linnet_status program_run(program *p, engine *e, level *at, const tensor *inputs, tensor *outputs,
                          block *results, linnet_error *err) {
  for (int64_t nodes = 0;;) {
    TRY(select_plan(p, e, inputs, outputs, err));
    plan *stage = p->plans;
    if (!stage->rest)
      return run_last_stage(stage, e, at, inputs, outputs, p->graph->output_count, results, err);
    /* Each stage holds a copy of all that follows it, so many stages cost their square. */
    nodes += stage->rest->graph->node_count;
    if (limit_check(nodes, e->arena->budget->limits.nodes, "nodes", err) != LINNET_OK)
      return error_prefix(err, LINNET_ERROR_LIMIT, "data decides too many shapes or branches: ");
    TRY(run_early_stage(stage, e, at, inputs, err));
    TRY(engine_inner_level(e, at, &at, err));
    p = stage->rest;
    inputs = stage->rest_inputs;
  }
}
