/* Checks a task against the reference, from the task's own inputs, so that errors do not add up. */
#include <math.h>

#include "graph/element.h"
#include "ops/ops.h"
#include "runtime/inspect.h"

typedef struct known_value {
  const value *value;
  tensor tensor; /* dense */
} known_value;

typedef struct verifier {
  const task *task;
  engine *engine;
  arena arena;
  linnet_error *err;
  known_value *known;
  int known_count;
  const value *nudged; /* a quantized value to move by `nudge` steps once it is evaluated */
  int nudge;
} verifier;

static linnet_status add_known(verifier *v, const value *of, tensor **added) {
  v->known = arena_grow(&v->arena, v->known, v->known_count, sizeof(known_value));
  void *data = arena_allocate(&v->arena, 1, info_bytes(&of->info));
  if (!v->known || !data)
    return budget_exhausted(v->arena.budget, v->err);
  v->known[v->known_count] = (known_value){of, tensor_dense(&of->info, data)};
  *added = &v->known[v->known_count++].tensor;
  return LINNET_OK;
}

static const tensor *find_known(const verifier *v, const value *of) {
  for (int i = 0; i < v->known_count; i++)
    if (v->known[i].value == of)
      return &v->known[i].tensor;
  return NULL;
}

static const tensor *find_operand(const task *t, const value *of) {
  for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
    for (int i = 0; i < step_operand_count(p->step); i++)
      if (step_operand(p->step, i)->value == of && p->inputs[i].data)
        return &p->inputs[i];
  return NULL;
}

static linnet_status fetch_input(verifier *v, const value *of, tensor *input) {
  if (of->constant) {
    lock_take(v->engine->model_lock);
    *input = tensor_dense(&of->info, (void *)value_data(of));
    lock_release(v->engine->model_lock);
    return input->data ? LINNET_OK : budget_exhausted(v->arena.budget, v->err);
  }
  if (!find_known(v, of)) {
    tensor *copy = NULL;
    TRY(add_known(v, of, &copy));
    const tensor *placed = find_operand(v->task, of);
    if (placed) /* a step may ignore an input that cannot affect its result */
      tensor_copy(placed, copy);
  }
  *input = *find_known(v, of);
  return LINNET_OK;
}

static linnet_status evaluate(verifier *v, const node *n) {
  tensor *tensors = NULL;
  char *scratch = NULL;
  TRY_NEW(tensors, &v->arena, n->input_count + n->output_count, v->err);
  TRY_NEW(scratch, &v->arena, (int64_t)op_scratch_size(n) + MEMORY_ALIGNMENT, v->err);
  for (int i = 0; i < n->input_count; i++)
    if (node_value(n, i))
      TRY(fetch_input(v, node_value(n, i), &tensors[i]));
  for (int i = 0; i < n->output_count; i++) {
    tensor *output = NULL;
    TRY(add_known(v, n->outputs[i], &output));
    tensors[n->input_count + i] = *output;
  }
  watch *w = &v->engine->watch;
  TRY(op_evaluate(&(evaluation){n, tensors, tensors + n->input_count, scratch, v->err, w}));
  return watch_status(w, v->err);
}

static linnet_status evaluate_task(verifier *v) {
  for (int i = 0; i < v->task->node_count; i++) {
    const node *n = v->task->nodes[i];
    TRY(evaluate(v, n));
    const tensor *t = n->outputs[0] == v->nudged ? find_known(v, v->nudged) : NULL;
    for (int64_t at = 0; t && at < info_elements(&t->info); at++)
      element_set(t->info.dtype, t->data, at, element_get(t->info.dtype, t->data, at) + v->nudge);
  }
  return LINNET_OK;
}

/* Within a task, a quantized value that lies on a tie may be rounded the other way, and later nodes
   may magnify that step. This finds, for each element of `of`, how far one such step moves it. */
static linnet_status find_leeway(verifier *v, const value *of, const tensor *expected,
                                 double **leeway) {
  const task *t = v->task;
  TRY_NEW(*leeway, &v->arena, info_elements(&of->info), v->err);
  for (int i = 0; i < 2 * t->node_count; i++) {
    const value *inner = t->nodes[i / 2]->outputs[0];
    if (!info_is_quantized(&inner->info) || find_operand(t, inner))
      continue;
    verifier other = {t, v->engine, {v->arena.budget}, v->err, .nudged = inner, i % 2 ? 1 : -1};
    linnet_status status = evaluate_task(&other);
    const tensor *moved = find_known(&other, of);
    for (int64_t at = 0; status == LINNET_OK && at < info_elements(&of->info); at++)
      (*leeway)[at] = fmax((*leeway)[at], fabs(element_get(of->info.dtype, moved->data, at) -
                                               element_get(of->info.dtype, expected->data, at)));
    arena_free(&other.arena);
    TRY(status);
  }
  return LINNET_OK;
}

/* In stored units: a fraction of the largest float, one step if quantized, and otherwise
   nothing. */
static double tolerance_for(const tensor *expected) {
  const tensor_info *info = &expected->info;
  if (!dtype_is_float(info->dtype))
    return info_is_quantized(info) ? 1 : 0;
  double largest = 0;
  for (int64_t i = 0; i < info_elements(info); i++) {
    double size = fabs(element_get(info->dtype, expected->data, i));
    largest = isfinite(size) && size > largest ? size : largest;
  }
  return (dtype_bits(info->dtype) >= 32 ? 1e-4 : 1e-2) * largest + 1e-7;
}

static linnet_status compare(verifier *v, const value *of, const tensor *expected) {
  const tensor *placed = find_operand(v->task, of);
  tensor *actual = NULL;
  if (!placed)
    return LINNET_OK;
  TRY(add_known(v, of, &actual));
  tensor_copy(placed, actual);

  double tolerance = tolerance_for(expected);
  double *leeway = NULL;
  for (int64_t i = 0; i < info_elements(&of->info); i++) {
    double got = element_get(of->info.dtype, actual->data, i);
    double wanted = element_get(of->info.dtype, expected->data, i);
    if (got == wanted || fabs(got - wanted) <= tolerance || (isnan(got) && isnan(wanted)))
      continue;
    if (!leeway)
      TRY(find_leeway(v, of, expected, &leeway));
    if (fabs(got - wanted) <= tolerance + leeway[i])
      continue;
    error_set(v->err, LINNET_ERROR_MISMATCH,
              "kernel %s gives %.9g for element %" PRId64 " of %s, where the reference gives %.9g",
              v->task->steps[0].step->kernel, got, i, quoted(of->name).chars, wanted);
    return node_blame(v->err, LINNET_ERROR_MISMATCH, of->producer);
  }
  return LINNET_OK;
}

static linnet_status check_task(verifier *v) {
  const task *t = v->task;
  TRY(evaluate_task(v));
  for (int i = 0; i < t->node_count; i++)
    for (int output = 0; output < t->nodes[i]->output_count; output++) {
      const value *of = t->nodes[i]->outputs[output];
      tensor expected = *find_known(v, of);
      TRY(compare(v, of, &expected));
    }
  return LINNET_OK;
}

linnet_status task_verify(const task *t, engine *e, linnet_error *err) {
  if (t->backend == &backend_reference)
    return LINNET_OK;
  verifier v = {.task = t, .engine = e, .arena = {.budget = e->arena->budget}, .err = err};
  linnet_status status = check_task(&v);
  arena_free(&v.arena);
  return status;
}
