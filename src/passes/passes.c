/* The order in which the rewrites run. */
#include "passes/passes.h"

#include "passes/rewrite.h"

/* A change of layout can uncover another, as in a detection head. Real models settle in two. */
enum { LAYOUT_ROUNDS = 4 };

#define TIDYING identity_rules, view_rules, slice_rules, shape_rules, arithmetic_rules
#define RECOGNISING activation_rules, normalization_rules, dilation_rules
#define SINKING transpose_rules, sinking_rules, group_norm_rules
#define FINISHING                                                                                  \
  last_transpose_rules, attention_rules, matmul_rules, bias_rules, enlarging_rules, merging_rules

static void settle_layouts(rewriter *r, folding folds, const rule *const *tables) {
  sweep(r, folds, tables);
  for (int round = 0; round < LAYOUT_ROUNDS && choose_layouts(&r->builder); round++) {
    merge_duplicates(&r->builder);
    sweep(r, folds, tables);
  }
}

static void optimize_nodes(rewriter *r) {
  builder *b = &r->builder;
  graph_remove_dead(b->graph);
  widen_half_precision(b);
  sweep(r, FOLD_EARLY, TABLES(TIDYING));
  merge_duplicates(b);
  sweep(r, FOLD_EARLY, TABLES(TIDYING, RECOGNISING, quantization_rules, dequantization_rules));
  merge_duplicates(b);
  settle_layouts(r, FOLD_ALL,
                 TABLES(TIDYING, RECOGNISING, SINKING, window_rules, bias_rules, weight_rules,
                        lookup_rules, part_rules));
  sweep(r, FOLD_ALL, TABLES(TIDYING, gating_rules, splitting_rules));
  sweep(r, FOLD_ALL, TABLES(TIDYING, FINISHING, quantization_rules));
  merge_duplicates(b);
}

static linnet_status optimize_nested(graph *g, double *folding_work, linnet_error *err) {
  if (g->is_optimized)
    return LINNET_OK;
  g->is_optimized = true;
  rewriter r = rewriter_on(g, *folding_work, err);
  optimize_nodes(&r);
  TRY(r.builder.status);
  *folding_work = r.folding_work;
  FOR_EACH_NODE (n, g)
    for (int i = 0; i < MAX_SUBGRAPHS && n->subgraphs[i]; i++)
      TRY(optimize_nested(n->subgraphs[i], folding_work, err));
  return LINNET_OK;
}

linnet_status optimize_loaded(graph *g, linnet_error *err) {
  double folding_work = (double)g->arena->budget->limits.folding_work;
  return optimize_nested(g, &folding_work, err);
}

linnet_status optimize_specialised(graph *g, linnet_error *err) {
  rewriter r = rewriter_on(g, 0, err);
  graph_remove_dead(g);
  settle_layouts(&r, FOLD_NOTHING, TABLES(TIDYING, RECOGNISING, SINKING, window_rules, bias_rules));
  sweep(&r, FOLD_NOTHING, TABLES(identity_rules, gating_rules, splitting_rules));
  sweep(&r, FOLD_NOTHING, TABLES(view_rules, FINISHING, gate_rules));
  return r.builder.status;
}
