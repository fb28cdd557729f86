#include "passes/rewrite.h"

#include "passes/match.h"

/* Rules stop after this many rewrites for each node, so that no graph makes them quadratic. Real
   models need fewer than one. */
enum { REWRITES_PER_NODE = 8, SPARE_REWRITES = 1024 };

/* How far removal follows dead operands at once. graph_remove_dead finds whatever lies deeper. */
enum { REMOVAL_DEPTH = 64 };

rewriter rewriter_on(graph *g, double folding_work, linnet_error *err) {
  int64_t rewrites = (int64_t)REWRITES_PER_NODE * g->node_count + SPARE_REWRITES;
  return (rewriter){builder_on(g, err), folding_work, rewrites};
}

static bool is_removed(const graph *g, const node *n) {
  return (n->previous ? n->previous->next : g->first) != n;
}

/* Dead readers must go at once, since rules ask whether a value has only one. */
static void remove_if_dead(graph *g, node *n, int depth) {
  if (!n || depth > REMOVAL_DEPTH || node_is_used(n) || is_removed(g, n))
    return;
  for (int i = 0; i < n->input_count + n->binding_count; i++) {
    value *operand = n->inputs[i].value;
    if (operand && operand->producer) {
      use_set(&n->inputs[i], NULL);
      remove_if_dead(g, operand->producer, depth + 1);
    }
  }
  graph_remove(g, n);
}

void build_at(builder *b, node *n) {
  b->before = n;
  b->name = n->name;
}

/* The two are the same tensor, so a new value takes the old one's name and what was known of it. */
static void inherit(value *fresh, const value *old) {
  fresh->name = old->name;
  tensor_info *info = &fresh->info;
  if (info->rank < 0)
    shape_copy(info, &old->info);
  for (int axis = 0; axis < info->rank && info->rank == old->info.rank; axis++)
    dim_merge(&info->dims[axis], old->info.dims[axis]);
}

static void replace_value(value *old, value *replacement) {
  if (!replacement->uses && replacement->id > old->id)
    inherit(replacement, old);
  bool is_news = !info_same_shape(&old->info, &replacement->info);
  FOR_EACH_USE (u, old)
    if (u->user && (is_news || (replacement->constant && u->user->binding_count > 0)))
      u->user->is_stale = true;
  value_replace_uses(old, replacement);
}

void replace_node(builder *b, node *n, value *const *replacements) {
  if (b->status != LINNET_OK)
    return;
  for (int i = 0; i < n->output_count; i++)
    replace_value(n->outputs[i], replacements[i]);
  remove_if_dead(b->graph, n, 0);
}

static value *emit_named(builder *b, const recipe *r, const char *name) {
  const char *outer_name = b->name;
  b->name = name;
  value *result = emit(b, r);
  b->name = outer_name;
  return result;
}

value *remake(builder *b, const node *n, const void *descriptor, value *const *inputs) {
  recipe r = recipe_like(n, inputs);
  if (descriptor)
    r.descriptor = descriptor;
  return emit_named(b, &r, n->name);
}

value *remake_on(builder *b, const node *n, const void *descriptor, value *x) {
  return remake(b, n, descriptor, (value *[]){x, node_value(n, 1), node_value(n, 2)});
}

value *remake_weighted(builder *b, const node *n, value *x, value *weights, value *bias) {
  recipe r = recipe_like(n, (value *[]){x, weights, bias});
  r.input_count = 3;
  return emit_named(b, &r, n->name);
}

value *remake_as(builder *b, const node *n, value *const *inputs, const tensor_info *type) {
  recipe r = recipe_like(n, inputs);
  r.type = type;
  return emit_named(b, &r, n->name);
}

value **copy_operands(builder *b, const node *n) {
  value **operands = builder_allocate(b, n->input_count + 1, sizeof *operands);
  for (int i = 0; operands && i < n->input_count; i++)
    operands[i] = node_value(n, i);
  return operands;
}

static value *first_replacement(builder *b, node *n, const rule *const *tables) {
  bool is_known = made_by(n->outputs[0], n->op);
  for (; *tables; tables++)
    for (const rule *r = *tables; r->apply; r++) {
      bool fits = (!r->op || r->op == n->op) && (is_known || r->sees_bound);
      value *replacement = fits ? r->apply(b, n) : NULL;
      if (replacement)
        return replacement;
    }
  return NULL;
}

/* Builds a node again, so that its fields are checked and its shapes follow from its operands'. */
static void refresh(builder *b, node *n) {
  value **operands = copy_operands(b, n);
  value **results = builder_allocate(b, n->output_count, sizeof *results);
  if (!operands || !results)
    return;
  recipe r = recipe_like(n, operands);
  emit_many(b, &r, results, n->output_count);
  replace_node(b, n, results);
}

static bool apply_rules(builder *b, node *n, const rule *const *tables) {
  value *replacement = n->output_count == 1 ? first_replacement(b, n, tables) : NULL;
  if (!replacement)
    return false;
  /* A node within the pattern may have converted its result. */
  replacement = emit_cast_like(b, replacement, node_output(n, 0));
  replace_node(b, n, &replacement);
  return true;
}

void sweep(rewriter *r, folding folds, const rule *const *tables) {
  builder *b = &r->builder;
  graph *g = b->graph;

  for (node *n = g->first; n && b->status == LINNET_OK;) {
    b->status = watch_check(g->arena->watch, NODE_WORK, b->err);
    remove_if_dead(g, n, 0);
    if (b->status != LINNET_OK || is_removed(g, n)) {
      n = n->next;
      continue;
    }
    int first_new_id = g->node_count;
    build_at(b, n);
    if (n->is_stale)
      refresh(b, n);
    else if (!fold_constants(r, n, folds) && r->rewrites_left > 0)
      r->rewrites_left -= apply_rules(b, n, tables);
    /* What was just built stands right before the next node, and is visited first. */
    node *next = n->next;
    for (node *built = next ? next->previous : g->last; built && built->id >= first_new_id;
         built = built->previous)
      next = built;
    n = next;
  }
  graph_remove_dead(g);
}
