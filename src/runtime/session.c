/* Sessions: the public calls that run a model. */
#include <string.h>

#include "base/float_mode.h"
#include "runtime/model.h"
#include "runtime/ports.h"
#include "runtime/program.h"
#include "runtime/staging.h"

/* One signature, as this session takes and gives it. The tensors end with the model's variables. */
typedef struct entry {
  linnet_signature signature;
  program program;
  tensor *inputs, *outputs;
  port_spans spans;
} entry;

struct linnet_session {
  arena arena;
  linnet_model *model;
  engine engine;
  entry *entries, *current;

  tensor *initial_state, *state;
  /* Runs put their results and their next state in these by turns, so that those of one run can be
     the inputs of the next, and so that a run that fails leaves the state as it was. */
  block results[2];
  int turn;
  block given_state; /* what linnet_session_set_state copied */
  staging staging;
};

static linnet_status copy_ports(arena *a, const linnet_port **ports, int count, bool real,
                                linnet_error *err) {
  linnet_port *copies = arena_copy(a, *ports, (size_t)count * sizeof(linnet_port));
  if (!copies)
    return budget_exhausted(a->budget, err);
  for (int i = 0; real && i < count; i++)
    if (info_is_quantized(&copies[i].info))
      copies[i].info = info_with_type(&copies[i].info, &(tensor_info){LINNET_FLOAT32});
  *ports = copies;
  return LINNET_OK;
}

static linnet_status add_entry(linnet_session *s, int index, const linnet_session_options *options,
                               linnet_error *err) {
  const network *net = &s->model->network;
  entry *e = &s->entries[index];
  e->signature = net->info.signatures[index];
  e->program = (program){
      .graph = net->graphs[index],
      .real_outputs = options->real_outputs ? e->signature.output_count : 0,
      .optimizes = s->model->is_optimized,
      .is_outermost = true,
  };
  linnet_signature *ports = &e->signature;
  TRY(copy_ports(&s->arena, &ports->inputs, ports->input_count, options->real_inputs, err));
  TRY(copy_ports(&s->arena, &ports->outputs, ports->output_count, options->real_outputs, err));
  TRY_NEW(e->inputs, &s->arena, e->program.graph->input_count, err);
  TRY_NEW(e->outputs, &s->arena, e->program.graph->output_count, err);
  return port_spans_init(&e->spans, ports, &s->arena, err);
}

static linnet_status add_state(linnet_session *s, linnet_error *err) {
  const network *net = &s->model->network;
  TRY_NEW(s->initial_state, &s->arena, net->info.variable_count, err);
  TRY_NEW(s->state, &s->arena, net->info.variable_count, err);
  for (int i = 0; i < net->info.variable_count; i++) {
    lock_take(&s->model->lock);
    const void *initial = constant_read(net->variables[i].initial);
    lock_release(&s->model->lock);
    if (!initial)
      return budget_exhausted(s->arena.budget, err);
    s->initial_state[i] = tensor_dense(&net->variables[i].info, (void *)initial);
  }
  linnet_session_reset(s);
  return LINNET_OK;
}

static linnet_status fill_session(linnet_session *s, const linnet_session_options *options,
                                  linnet_error *err) {
  int signature_count = s->model->network.info.signature_count;
  TRY(engine_init(&s->engine, &s->arena, &s->model->lock, options, err));
  TRY_NEW(s->entries, &s->arena, signature_count, err);
  for (int i = 0; i < signature_count; i++)
    TRY(add_entry(s, i, options, err));
  s->current = s->entries;
  return add_state(s, err);
}

linnet_status linnet_session_create(linnet_model *model, const linnet_session_options *options,
                                    linnet_session **session, linnet_error *error) {
  if (!model || !session)
    return error_set(error, LINNET_ERROR_ARGUMENT, "neither the model nor `session` may be NULL");
  arena first = {.budget = &model->budget};
  linnet_session *s = *session = ARENA_NEW(&first, linnet_session, 1);
  if (!s)
    return budget_exhausted(first.budget, error);
  s->arena = first;
  s->model = model;
  model->holders++;
  linnet_status status = fill_session(s, options ? options : &(linnet_session_options){0}, error);
  if (status != LINNET_OK) {
    linnet_session_free(s);
    *session = NULL;
  }
  return status;
}

static void free_plans(linnet_session *s) {
  for (int i = 0; s->entries && i < s->model->network.info.signature_count; i++)
    program_free_plans(&s->entries[i].program);
}

void linnet_session_free(linnet_session *session) {
  if (!session)
    return;
  linnet_model *model = session->model;
  free_plans(session);
  block_release(&session->results[0], &model->budget);
  block_release(&session->results[1], &model->budget);
  block_release(&session->given_state, &model->budget);
  block_release(&session->staging.memory, &model->budget);
  arena_free(&session->arena);
  budget_trim(&model->budget);
  linnet_model_free(model);
}

const linnet_signature *linnet_session_signature(const linnet_session *session) {
  return &session->current->signature;
}

linnet_status linnet_session_select(linnet_session *session, int signature, linnet_error *error) {
  if (signature < 0 || signature >= session->model->network.info.signature_count)
    return error_set(error, LINNET_ERROR_ARGUMENT, "the model has no signature %d", signature);
  session->current = &session->entries[signature];
  return LINNET_OK;
}

/* Running */

static size_t state_size(const linnet_session *s) {
  return (size_t)s->model->network.info.variable_count * sizeof(tensor);
}

static linnet_status take_inputs(linnet_session *s, const linnet_tensor *inputs, bool needs_data,
                                 linnet_error *err) {
  entry *e = s->current;
  if (!inputs && e->signature.input_count > 0)
    return error_set(err, LINNET_ERROR_ARGUMENT, "the inputs are NULL");
  for (int i = 0; i < e->signature.input_count; i++)
    TRY(port_take_input(&e->signature.inputs[i], &inputs[i], needs_data, &e->inputs[i], err));
  memcpy(e->inputs + e->signature.input_count, s->state, state_size(s));
  return LINNET_OK;
}

static linnet_status take_outputs(linnet_session *s, const linnet_tensor *outputs,
                                  linnet_error *err) {
  entry *e = s->current;
  if (!outputs && e->signature.output_count > 0)
    return error_set(err, LINNET_ERROR_ARGUMENT, "the outputs are NULL");
  for (int i = 0; i < e->program.graph->output_count; i++) {
    e->outputs[i].data = NULL;
    const void *data = i < e->signature.output_count ? outputs[i].data : NULL;
    if (!data || block_holds(&s->results[0], data) || block_holds(&s->results[1], data))
      continue;
    TRY(port_take_output(&e->signature.outputs[i], &outputs[i], &e->outputs[i], err));
  }
  return ports_check_overlap(&e->spans, &e->signature, e->inputs, e->outputs, err);
}

/* Each plan has its own plans for the next stage, so data can lead to a number that is exponential
   in the stages. */
static bool has_too_many_plans(const linnet_session *s) {
  enum { PLANS_PER_LEVEL = 64 };
  return s->engine.plan_count > (int64_t)PLANS_PER_LEVEL * (s->engine.level_count +
                                                            s->model->network.info.signature_count);
}

static bool any_misaligned(const tensor *tensors, int count) {
  bool any = false;
  for (int i = 0; i < count; i++)
    any |= (uintptr_t)tensors[i].data % sizeof(double) != 0 && is_misaligned(&tensors[i]);
  return any;
}

/* The graph was optimized for the variables' declared shapes, so a run must leave them so. */
static linnet_status keep_state(linnet_session *s, linnet_error *err) {
  const entry *e = s->current;
  const network *net = &s->model->network;
  const tensor *next = e->outputs + e->signature.output_count;
  for (int i = 0; i < net->info.variable_count; i++) {
    const tensor_info *declared = &e->program.graph->inputs[e->signature.input_count + i]->info;
    if (!info_fits(&next[i].info, declared))
      return error_set(err, LINNET_ERROR_ARGUMENT, "the variable %s is %s, and cannot become %s",
                       quoted(net->variables[i].name).chars, info_phrase(declared).chars,
                       info_phrase(&next[i].info).chars);
  }
  memcpy(s->state, next, state_size(s));
  s->turn ^= 1;
  return LINNET_OK;
}

linnet_status linnet_run(linnet_session *session, const linnet_tensor *inputs,
                         linnet_tensor *outputs, linnet_error *error) {
  entry *e = session->current;
  block *results = &session->results[session->turn];
  TRY(take_inputs(session, inputs, true, error));
  TRY(take_outputs(session, outputs, error));
  bool is_staged = any_misaligned(e->inputs, e->signature.input_count) ||
                   any_misaligned(e->outputs, e->signature.output_count);
  if (is_staged)
    TRY(staging_begin(&session->staging, e->inputs, e->signature.input_count, e->outputs,
                      e->signature.output_count, &session->model->budget, error));

  if (has_too_many_plans(session))
    free_plans(session);
  engine_begin_run(&session->engine);
  float_mode callers_mode = float_mode_get();
  float_mode_set(FLOAT_MODE_EXACT);
  linnet_status status = program_run(&e->program, &session->engine, &session->engine.outermost,
                                     e->inputs, e->outputs, results, error);
  float_mode_set(callers_mode);
  TRY(status);

  TRY(keep_state(session, error));
  if (is_staged)
    staging_finish(&session->staging);
  for (int i = 0; i < e->signature.output_count; i++)
    if (block_holds(results, e->outputs[i].data))
      outputs[i] = (linnet_tensor){e->outputs[i].info, e->outputs[i].data};
  return LINNET_OK;
}

linnet_status linnet_session_prepare(linnet_session *session, const linnet_tensor *inputs,
                                     linnet_tensor_info *outputs, linnet_error *error) {
  entry *e = session->current;
  TRY(take_inputs(session, inputs, false, error));
  const tensor_info *infos = NULL;
  watch_begin(&session->engine.watch);
  TRY(program_prepare(&e->program, &session->engine, e->inputs, &infos, error));
  if (outputs)
    memcpy(outputs, infos, (size_t)e->signature.output_count * sizeof *infos);
  return LINNET_OK;
}

void linnet_session_placement(const linnet_session *session, linnet_placement_visitor *visit,
                              void *context) {
  program_placement(&session->current->program, &session->engine, visit, context);
}

/* State */

void linnet_session_reset(linnet_session *session) {
  memcpy(session->state, session->initial_state, state_size(session));
}

void linnet_session_get_state(const linnet_session *session, linnet_tensor *state) {
  for (int i = 0; i < session->model->network.info.variable_count; i++)
    state[i] = (linnet_tensor){session->state[i].info, session->state[i].data};
}

static linnet_status check_variable(const variable *v, const linnet_tensor *given,
                                    linnet_error *err) {
  tensor taken;
  TRY(port_take_input(&(linnet_port){.name = v->name, .info = v->info}, given, true, &taken, err));
  if (!tensor_is_dense(&taken))
    return error_set(err, LINNET_ERROR_ARGUMENT, "the variable %s is not given as a dense tensor",
                     quoted(v->name).chars);
  return LINNET_OK;
}

static size_t variable_bytes(const tensor_info *info) {
  return (size_t)round_up((int64_t)info_bytes(info), _Alignof(max_align_t));
}

linnet_status linnet_session_set_state(linnet_session *session, const linnet_tensor *state,
                                       linnet_error *error) {
  const network *net = &session->model->network;
  size_t size = 1;
  for (int i = 0; i < net->info.variable_count; i++) {
    TRY(check_variable(&net->variables[i], &state[i], error));
    size += variable_bytes(&net->variables[i].info);
  }
  /* The old block may be the source, so it is released last. */
  block copy = {0};
  TRY(block_reserve(&copy, size, &session->model->budget, error));
  char *next = copy.bytes;
  for (int i = 0; i < net->info.variable_count; i++) {
    const tensor_info *info = &net->variables[i].info;
    if (info_bytes(info) > 0)
      memcpy(next, state[i].data, info_bytes(info));
    session->state[i] = tensor_dense(info, next);
    next += variable_bytes(info);
  }
  block_release(&session->given_state, &session->model->budget);
  session->given_state = copy;
  return LINNET_OK;
}

/* Settings */

void linnet_session_cancel(linnet_session *session) { session->engine.watch.is_stopped = true; }

void linnet_session_set_deadline(linnet_session *session, double seconds) {
  session->engine.watch.time_allowed = seconds;
}

void linnet_session_set_poll(linnet_session *session, linnet_poll *poll, void *context) {
  session->engine.watch.poll = poll;
  session->engine.watch.poll_context = context;
}

void linnet_session_observe(linnet_session *session, linnet_observer *observe, void *context) {
  session->engine.observe = observe;
  session->engine.observer_context = context;
}

int linnet_session_threads(const linnet_session *session) { return session->engine.threads; }

size_t linnet_session_arena_bytes(const linnet_session *session) {
  return engine_memory(&session->engine) + session->results[0].size + session->results[1].size;
}
