/* Plans one stage of a specialised graph, and splits off what cannot be planned yet. */
#include "runtime/plan.h"

#include <string.h>

#include "ops/emit.h"
#include "runtime/specialise.h"

typedef struct planner {
  const program *program;
  plan *plan;
  builder b;
  int *register_of;     /* by value id: 1 + the value's register, or 0 */
  value **in_registers; /* the inverse */
} planner;

/* A node that changes nothing, but lets the schedule copy if its neighbours cannot take the
 * strides. */
static value *emit_passage(builder *b, value *x) {
  linnet_list axes = {.count = x->info.rank};
  for (int axis = 0; axis < axes.count; axis++)
    axes.items[axis] = axis;
  return emit_transpose(b, x, axes);
}

/* Registers */

static linnet_status allocate_registers(planner *p) {
  const graph *g = p->b.graph;
  arena *a = g->arena;
  /* A passage may yet be added for each output. */
  TRY_NEW(p->register_of, a, (int64_t)g->value_count + g->output_count, p->b.err);
  TRY_NEW(p->in_registers, a, (int64_t)g->value_count + g->output_count, p->b.err);
  return LINNET_OK;
}

static int register_for(planner *p, value *v) {
  if (!v)
    return -1;
  if (!p->register_of[v->id]) {
    p->in_registers[p->plan->register_count] = v;
    p->register_of[v->id] = ++p->plan->register_count;
  }
  return p->register_of[v->id] - 1;
}

static void add_result(planner *p, value *v) {
  if (v->producer && !p->register_of[v->id]) {
    register_for(p, v);
    p->plan->result_count++;
  }
}

static linnet_status fill_registers(planner *p, const tensor *inputs) {
  plan *made = p->plan;
  TRY_NEW(made->registers, &made->arena, made->register_count, p->b.err);
  TRY_NEW(made->ports, &made->arena, made->input_count + made->result_count, p->b.err);
  for (int i = 0; i < made->register_count; i++) {
    const value *v = p->in_registers[i];
    if (i < made->input_count)
      made->registers[i] = inputs[i];
    else if (info_is_static(&v->info))
      made->registers[i] = tensor_dense(&v->info, (void *)value_data(v));
    if (v->constant && !made->registers[i].data)
      return budget_exhausted(made->arena.budget, p->b.err);
  }
  return LINNET_OK;
}

/* The last stage */

static bool wants_strides(const tensor *given, const value *v) {
  return given->data && !tensor_is_dense(given) && info_same_shape(&given->info, &v->info);
}

static linnet_status plan_last_stage(planner *p, const tensor *inputs, const tensor *outputs) {
  plan *made = p->plan;
  graph *g = p->b.graph;
  TRY_NEW(made->exits, &made->arena, g->output_count, p->b.err);
  for (int i = 0; i < g->output_count; i++) {
    value *v = g->outputs[i].value;
    if (outputs && v->producer && wants_strides(&outputs[i], v)) {
      use_set(&g->outputs[i], emit_passage(&p->b, v));
      TRY(p->b.status);
      made->has_strided_outputs = true;
    }
    add_result(p, g->outputs[i].value);
  }
  for (int i = 0; i < g->output_count; i++)
    made->exits[i] = register_for(p, g->outputs[i].value);
  TRY(fill_registers(p, inputs));
  for (int i = 0; outputs && i < g->output_count; i++)
    if (g->outputs[i].value->producer && wants_strides(&outputs[i], g->outputs[i].value))
      memcpy(made->registers[made->exits[i]].strides, outputs[i].strides, sizeof outputs->strides);
  return LINNET_OK;
}

/* Earlier stages */

static bool reads_deferred(const node *n, const bool *deferred) {
  for (int i = 0; i < n->input_count + n->binding_count; i++) {
    const value *v = n->inputs[i].value;
    if (v && v->producer && deferred[v->producer->id])
      return true;
  }
  return false;
}

/* Marks the nodes that the schedule cannot hold, and gives the first loop that it leaves ready. */
static node *defer_nodes(const graph *g, bool *deferred, bool *any) {
  node *loop = NULL;
  FOR_EACH_NODE (n, g) {
    bool waits = reads_deferred(n, deferred);
    deferred[n->id] = waits || !node_is_static(n);
    *any |= deferred[n->id];
    if (!loop && !waits && n->op == &op_loop && n->binding_count == 0)
      loop = n;
  }
  return loop;
}

static bool is_read_later(const value *v, const bool *deferred, const node *except) {
  FOR_EACH_USE (u, v)
    if (!u->user || (deferred[u->user->id] && u->user != except))
      return true;
  return false;
}

static bool decides_something(const value *v) {
  FOR_EACH_USE (u, v) {
    const node *n = u->user;
    if (n && (u - n->inputs >= n->input_count || (n->op == &op_if && u == n->inputs)))
      return true;
  }
  return false;
}

static void free_plans_of(void *nested) { program_free_plans(nested); }

static linnet_status nest_program(planner *p, program *nested, const graph *g) {
  *nested = (program){.graph = g, .optimizes = p->program->optimizes};
  if (!arena_defer(&p->plan->arena, free_plans_of, nested))
    return budget_exhausted(p->plan->arena.budget, p->b.err);
  return LINNET_OK;
}

static linnet_status plan_loop(planner *p, const node *n) {
  arena *a = &p->plan->arena;
  planned_loop *loop = NULL;
  TRY_NEW(loop, a, 1, p->b.err);
  TRY_NEW(loop->operands, a, n->input_count, p->b.err);
  TRY_NEW(loop->body_inputs, a, n->subgraphs[0]->input_count, p->b.err);
  TRY_NEW(loop->body_outputs, a, n->subgraphs[0]->output_count, p->b.err);
  p->plan->loop = loop;
  loop->node = n;
  for (int i = 0; i < n->input_count; i++)
    loop->operands[i] = register_for(p, node_value(n, i));
  loop->first_output = p->plan->register_count;
  for (int i = 0; i < n->output_count; i++)
    register_for(p, n->outputs[i]);
  return nest_program(p, &loop->body, n->subgraphs[0]);
}

/* Copies the deferred nodes to a graph whose inputs are the registers that they read. */
static linnet_status plan_rest(planner *p, const bool *deferred, const node *loop) {
  plan *made = p->plan;
  const graph *g = p->b.graph;
  arena *a = &made->arena;
  linnet_error *err = p->b.err;
  value **copies = NULL;
  value **outputs = NULL;
  bool *decides = NULL;
  TRY_NEW(copies, a, g->value_count, err);
  TRY_NEW(outputs, a, g->output_count, err);
  TRY_NEW(decides, a, made->register_count, err);
  TRY_NEW(made->exits, a, made->register_count, err);
  TRY_NEW(made->rest_inputs, a, made->register_count, err);
  TRY_NEW(made->rest, a, 1, err);
  builder b = builder_on(graph_create(a), err);
  if (!b.graph)
    return budget_exhausted(a->budget, err);

  bool can_advance = loop != NULL;
  for (int i = 0; i < made->register_count; i++) {
    const value *v = p->in_registers[i];
    if (v->constant || !is_read_later(v, deferred, loop))
      continue;
    made->exits[b.graph->input_count] = i;
    can_advance |= decides[b.graph->input_count] = decides_something(v);
    copies[v->id] = emit_input(&b, v->name, &v->info);
  }
  FOR_EACH_NODE (n, g) {
    if (!deferred[n->id] || n == loop)
      continue;
    if (!can_advance)
      return node_error(err, n, "its shape or its condition cannot be worked out");
    emit_copy(&b, n, copies);
  }
  for (int i = 0; i < g->output_count; i++)
    outputs[i] = emit_mapped(&b, g->outputs[i].value, copies);
  emit_outputs(&b, outputs, g->output_count);
  TRY(b.status);
  TRY(nest_program(p, made->rest, b.graph));
  made->rest->decides = decides;
  return LINNET_OK;
}

static linnet_status plan_early_stage(planner *p, const tensor *inputs, const bool *deferred,
                                      const node *loop) {
  const graph *g = p->b.graph;
  FOR_EACH_NODE (n, g)
    for (int i = 0; !deferred[n->id] && i < n->output_count; i++)
      if (is_read_later(n->outputs[i], deferred, NULL))
        add_result(p, n->outputs[i]);
  if (loop)
    TRY(plan_loop(p, loop));
  TRY(plan_rest(p, deferred, loop));
  return fill_registers(p, inputs);
}

/* Leaves in the graph just what the schedule runs. */
static linnet_status trim_to_stage(planner *p, const bool *deferred, int deferred_count) {
  plan *made = p->plan;
  builder *b = &p->b;
  graph *g = b->graph;
  /* A constant in a register must outlive the nodes that read it. */
  for (int i = 0; i < made->register_count; i++)
    if (p->in_registers[i]->constant)
      emit_shared(b, &p->in_registers[i]->info, p->in_registers[i]->constant);
  emit_outputs(b, p->in_registers + made->input_count, made->result_count);
  TRY(b->status);
  FOR_EACH_NODE_REVERSED (n, g)
    if (n->id < deferred_count && deferred[n->id])
      graph_remove(g, n);

  for (int i = 0; i < g->input_count; i++) {
    value *input = g->inputs[i];
    if (!input->uses || tensor_is_dense(&made->registers[i]))
      continue;
    b->before = g->first;
    value *passed = emit_passage(b, input);
    TRY(b->status);
    value_replace_uses(input, passed);
    use_set(&passed->producer->inputs[0], input);
  }
  return LINNET_OK;
}

static linnet_status fill_plan(planner *p, engine *e, const tensor *inputs, const tensor *outputs) {
  plan *made = p->plan;
  graph *g = p->b.graph;
  linnet_error *err = p->b.err;
  made->input_count = p->program->graph->input_count;
  TRY_NEW(made->decided, &made->arena, made->input_count, err);
  TRY(specialise(&p->b, p->program, inputs, made->decided));

  TRY_NEW(made->output_infos, &made->arena, g->output_count, err);
  for (int i = 0; i < g->output_count; i++)
    made->output_infos[i] = g->outputs[i].value->info;
  TRY(allocate_registers(p));
  for (int i = 0; i < g->input_count; i++)
    register_for(p, g->inputs[i]);

  bool *deferred = NULL;
  int node_count = g->node_count;
  TRY_NEW(deferred, &made->arena, node_count, err);
  bool has_rest = false;
  const node *loop = defer_nodes(g, deferred, &has_rest);
  TRY(has_rest ? plan_early_stage(p, inputs, deferred, loop) : plan_last_stage(p, inputs, outputs));
  TRY(trim_to_stage(p, deferred, node_count));
  return schedule_create(&made->schedule, e, g, made->registers,
                         made->registers + made->input_count, err);
}

linnet_status plan_create(const program *source, engine *e, const tensor *inputs,
                          const tensor *outputs, plan **made, linnet_error *err) {
  arena first = {.budget = e->arena->budget, .watch = &e->watch};
  planner p = {.program = source, .plan = ARENA_NEW(&first, plan, 1)};
  if (!p.plan)
    return budget_exhausted(first.budget, err);
  p.plan->arena = first;
  p.plan->engine = e;
  e->plan_count++;
  p.b = builder_on(graph_create(&p.plan->arena), err);
  linnet_status status =
      p.b.graph ? fill_plan(&p, e, inputs, outputs) : budget_exhausted(first.budget, err);
  if (status == LINNET_OK)
    *made = p.plan;
  else
    plan_free(p.plan);
  return status;
}

void plan_free(plan *p) {
  p->engine->plan_count--;
  arena_free(&p->arena);
}
