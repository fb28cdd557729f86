#include "ops/builder.h"

#include <string.h>

#include "graph/element.h"

/* Enough for all shape arithmetic. Larger constants are for the folding pass to judge. */
enum { EAGER_WORK = 1024 };

builder builder_on(graph *g, linnet_error *err) {
  return (builder){
      .graph = g,
      .name = "",
      .err = err,
      .placeholder = {.name = "", .info = {.rank = LINNET_DYNAMIC}},
  };
}

static budget *budget_of(const builder *b) { return b->graph->arena->budget; }

value *builder_fail(builder *b, linnet_status status, const char *format, ...) {
  if (b->status == LINNET_OK) {
    va_list arguments;
    va_start(arguments, format);
    b->status = error_set_list(b->err, status, format, arguments);
    va_end(arguments);
  }
  return &b->placeholder;
}

value *builder_out_of_memory(builder *b) {
  if (b->status == LINNET_OK)
    b->status = budget_exhausted(budget_of(b), b->err);
  return &b->placeholder;
}

void *builder_allocate(builder *b, int64_t count, size_t size) {
  void *items = arena_allocate(b->graph->arena, count, size);
  if (!items)
    builder_out_of_memory(b);
  return items;
}

static value *or_out_of_memory(builder *b, value *v) { return v ? v : builder_out_of_memory(b); }

static void fill_with_placeholder(builder *b, value **values, int count) {
  for (int i = 0; i < count; i++)
    values[i] = &b->placeholder;
}

/* Inputs and constants */

static bool is_acceptable(builder *b, const tensor_info *info) {
  if (b->status == LINNET_OK)
    b->status = info_validate(info, budget_of(b)->limits.tensor_bytes, b->err);
  return b->status == LINNET_OK;
}

value *emit_input(builder *b, const char *name, const tensor_info *info) {
  if (!is_acceptable(b, info))
    return &b->placeholder;
  return or_out_of_memory(b, graph_add_input(b->graph, name, info));
}

value *emit_shared(builder *b, const tensor_info *info, constant *c) {
  if (b->status != LINNET_OK)
    return &b->placeholder;
  return or_out_of_memory(b, graph_add_constant(b->graph, info, c));
}

value *emit_blank(builder *b, const tensor_info *info, void **data) {
  *data = NULL;
  if (!is_acceptable(b, info))
    return &b->placeholder;
  if (!info_is_static(info))
    return builder_fail(b, LINNET_ERROR_ARGUMENT, "a constant cannot have the dynamic shape %s",
                        info_phrase(info).chars);
  value *v = emit_shared(b, info, constant_create(b->graph->arena, info_bytes(info)));
  if (v->constant)
    *data = v->constant->plain;
  return v;
}

value *emit_constant(builder *b, const tensor_info *info, const void *data) {
  void *copy = NULL;
  value *v = emit_blank(b, info, &copy);
  if (copy && info_bytes(info) > 0)
    memcpy(copy, data, info_bytes(info));
  return v;
}

void emit_outputs(builder *b, value *const *values, int count) {
  if (b->status == LINNET_OK && !graph_set_outputs(b->graph, values, count))
    builder_out_of_memory(b);
}

/* Checking a node. Until it is linked in, it is not among its inputs' uses. */

static linnet_status check_counts(const node *n, linnet_error *err) {
  const op *o = n->op;
  if (n->input_count > o->required_inputs + o->optional_inputs)
    return node_error(err, n, "takes at most %d inputs, not %d",
                      o->required_inputs + o->optional_inputs, n->input_count);
  for (int i = 0; i < o->required_inputs; i++)
    if (!node_value(n, i))
      return node_error(err, n, "needs %d inputs, and lacks input %d", o->required_inputs, i);
  if (n->output_count < 1 || n->output_count > 1 + o->extra_outputs)
    return node_error(err, n, "cannot have %d outputs", n->output_count);
  return LINNET_OK;
}

/* Writes the constant bindings into the descriptor, and keeps the others as inputs. */
static linnet_status bind_fields(builder *b, node *n, const recipe *r) {
  for (const binding *bound = r->bindings; bound != r->bindings + MAX_BINDINGS; bound++) {
    if (!bound->value)
      continue;
    const field *f = field_find(&n->op->fields, bound->field);
    if (!f)
      return node_error(b->err, n, "has no field %s", quoted(bound->field).chars);
    if (bound->value->constant) {
      const void *data = value_data(bound->value);
      if (!data)
        return budget_exhausted(budget_of(b), b->err);
      if (field_assign(f, n->descriptor, &bound->value->info, data, b->err) != LINNET_OK)
        return node_blame(b->err, LINNET_ERROR_ARGUMENT, n);
    } else {
      n->inputs[n->input_count + n->binding_count].value = bound->value;
      n->bound_fields[n->binding_count++] = f;
    }
  }
  if (fields_validate(&n->op->fields, n->descriptor, b->err) != LINNET_OK)
    return node_blame(b->err, LINNET_ERROR_ARGUMENT, n);
  return LINNET_OK;
}

static bool knows_fields_and_ranks(const node *n) {
  for (int i = 0; i < n->input_count; i++)
    if (node_input(n, i) && node_input(n, i)->rank == LINNET_DYNAMIC)
      return false;
  return n->binding_count == 0;
}

static linnet_status infer_outputs(builder *b, const node *n, const tensor_info *type,
                                   tensor_info *out) {
  const op *o = n->op;
  tensor_info unknown = {.rank = LINNET_DYNAMIC};
  for (int i = 0; i < n->output_count; i++)
    out[i] = node_input(n, 0) ? info_with_type(&unknown, node_input(n, 0)) : unknown;
  if (o->type)
    TRY(o->type(n, out, b->err));
  if (type)
    out[0] = info_with_type(&out[0], type);

  if (knows_fields_and_ranks(n))
    TRY(o->shape(n, out, b->err));
  else if (o->partial_shape)
    o->partial_shape(n, out);
  if (type) /* a shape function may copy its input's whole info */
    out[0] = info_with_type(&out[0], type);

  for (int i = 0; i < n->output_count; i++) {
    linnet_status status = info_validate(&out[i], budget_of(b)->limits.tensor_bytes, b->err);
    if (status != LINNET_OK)
      return node_blame(b->err, status, n);
  }
  return LINNET_OK;
}

static linnet_status add_outputs(builder *b, node *n, const tensor_info *type) {
  enum { USUAL_COUNT = 4 };
  tensor_info usual[USUAL_COUNT] = {0};
  tensor_info *out = usual;
  if (n->output_count > USUAL_COUNT)
    TRY_NEW(out, b->graph->arena, n->output_count, b->err);
  TRY(infer_outputs(b, n, type, out));
  TRY_NEW(n->outputs, b->graph->arena, n->output_count, b->err);
  for (int i = 0; i < n->output_count; i++) {
    n->outputs[i] = graph_add_value(b->graph, &out[i]);
    if (!n->outputs[i])
      return budget_exhausted(budget_of(b), b->err);
    n->outputs[i]->name = n->name;
    n->outputs[i]->producer = n;
  }
  return LINNET_OK;
}

static linnet_status make_node(builder *b, const recipe *r, int output_count, node **made) {
  arena *a = b->graph->arena;
  int kept_count = b->graph->node_count - b->graph->removed_count;
  TRY(limit_check(kept_count + 1, a->budget->limits.nodes, "nodes", b->err));
  TRY(watch_check(a->watch, NODE_WORK, b->err));
  node *n = NULL;
  TRY_NEW(n, a, 1, b->err);
  *n = (node){
      .id = b->graph->node_count++,
      .origin = b->before ? b->before->origin : b->origin,
      .name = b->name ? b->name : "",
      .op = r->op,
      .descriptor = arena_allocate(a, 1, r->op->fields.descriptor_size),
      .input_count = r->input_count,
      .output_count = output_count,
      .subgraphs = {r->subgraphs[0], r->subgraphs[1]},
  };
  if (!n->descriptor)
    return budget_exhausted(a->budget, b->err);
  if (r->descriptor)
    memcpy(n->descriptor, r->descriptor, r->op->fields.descriptor_size);

  while (n->input_count > 0 && !r->inputs[n->input_count - 1] && !r->subgraphs[0])
    n->input_count--;
  int bound = 0;
  for (int i = 0; i < MAX_BINDINGS; i++)
    bound += r->bindings[i].value != NULL;
  TRY_NEW(n->inputs, a, n->input_count + bound, b->err);
  for (int i = 0; i < n->input_count; i++)
    n->inputs[i].value = r->inputs[i];

  *made = n;
  TRY(check_counts(n, b->err));
  TRY(bind_fields(b, n, r));
  return add_outputs(b, n, r->op->converts ? r->type : NULL);
}

static void link_node(builder *b, node *n) {
  for (int i = 0; i < n->input_count + n->binding_count; i++) {
    value *v = n->inputs[i].value;
    n->inputs[i] = (use){.user = n};
    use_set(&n->inputs[i], v);
  }
  graph_insert(b->graph, n, b->before);
}

/* Folding */

static linnet_status evaluate_into_constants(builder *b, const node *n, value **outputs,
                                             tensor *tensors, void *scratch) {
  for (int i = 0; i < n->input_count; i++) {
    const value *v = node_value(n, i);
    tensors[i] = v ? tensor_dense(&v->info, (void *)value_data(v)) : (tensor){0};
    if (v && !tensors[i].data)
      return budget_exhausted(budget_of(b), b->err);
  }
  tensor *results = tensors + n->input_count;
  for (int i = 0; i < n->output_count; i++) {
    results[i] = tensor_dense(node_output(n, i), NULL);
    outputs[i] = emit_blank(b, node_output(n, i), &results[i].data);
    TRY(b->status);
    outputs[i]->name = n->outputs[i]->name;
  }
  if (node_is_empty(n))
    return LINNET_OK;
  watch *w = b->graph->arena->watch;
  TRY(op_evaluate(&(evaluation){n, tensors, results, scratch, b->err, w}));
  return watch_check(w, op_work(n), b->err);
}

void emit_folded(builder *b, const node *n, value **outputs) {
  if (b->status == LINNET_OK) {
    size_t tensors_size = (size_t)(n->input_count + n->output_count) * sizeof(tensor);
    size_t scratch_at = (size_t)round_up((int64_t)tensors_size, MEMORY_ALIGNMENT);
    size_t size = scratch_at + (node_is_empty(n) ? 0 : op_scratch_size(n));
    char *memory = budget_allocate(budget_of(b), size);
    b->status = memory
                    ? evaluate_into_constants(b, n, outputs, (tensor *)memory, memory + scratch_at)
                    : budget_exhausted(budget_of(b), b->err);
    budget_release(budget_of(b), memory, size);
  }
  if (b->status != LINNET_OK)
    fill_with_placeholder(b, outputs, n->output_count);
}

static bool is_small_and_constant(const node *n) {
  for (int i = 0; i < n->input_count; i++)
    if (node_value(n, i) && !node_value(n, i)->constant)
      return false;
  /* Dequantized weights are left for the passes, which may hand them to an integer operator. */
  if (n->op == &op_cast && info_is_quantized(node_input(n, 0)))
    return false;
  return op_work(n) <= EAGER_WORK && !n->op->is_custom;
}

/* Gives the outputs without a node where that is possible, and says whether it was. */
static bool fold(builder *b, const node *n, value **outputs) {
  value *first = node_value(n, 0);
  if (n->op == &op_if && first->constant) {
    double condition = 0;
    if (!value_is_scalar(first, &condition))
      return false;
    value **captured = builder_allocate(b, n->input_count, sizeof(value *));
    for (int i = 1; captured && i < n->input_count; i++)
      captured[i - 1] = node_value(n, i);
    emit_graph(b, n->subgraphs[condition != 0 ? 0 : 1], captured, outputs);
    return true;
  }
  if (n->op == &op_shape && info_is_static(&first->info)) {
    outputs[0] = emit_constant(b, node_output(n, 0), first->info.dims);
    return true;
  }
  if (!node_is_static(n))
    return false;
  if (first && first->constant && op_keeps_order(n)) {
    outputs[0] = emit_shared(b, node_output(n, 0), first->constant);
    return true;
  }
  if (node_is_empty(n)) {
    for (int i = 0; i < n->output_count; i++)
      outputs[i] = emit_constant(b, node_output(n, i), NULL);
    return true;
  }
  if (!is_small_and_constant(n))
    return false;
  emit_folded(b, n, outputs);
  return true;
}

/* Emitting */

void emit_many(builder *b, const recipe *r, value **outputs, int output_count) {
  node *n = NULL;
  if (b->status == LINNET_OK)
    b->status = make_node(b, r, output_count, &n);
  if (b->status == LINNET_OK && !fold(b, n, outputs)) {
    link_node(b, n);
    memcpy(outputs, n->outputs, (size_t)output_count * sizeof(value *));
  }
  if (b->status == LINNET_OK && r->type && !info_same_type(r->type, &outputs[0]->info))
    outputs[0] = emit(b, &(recipe){&op_cast, INPUTS(outputs[0]), .type = r->type});
  if (b->status != LINNET_OK)
    fill_with_placeholder(b, outputs, output_count);
}

value *emit(builder *b, const recipe *r) {
  value *output = NULL;
  emit_many(b, r, &output, 1);
  return output;
}

recipe recipe_like(const node *n, value *const *inputs) {
  recipe r = {
      .op = n->op,
      .descriptor = n->descriptor,
      .inputs = inputs,
      .input_count = n->input_count,
      .type = n->op->converts ? node_output(n, 0) : NULL,
      .subgraphs = {n->subgraphs[0], n->subgraphs[1]},
  };
  for (int i = 0; i < n->binding_count; i++)
    r.bindings[i] = (binding){n->bound_fields[i]->name, n->inputs[n->input_count + i].value};
  return r;
}
