/* The driver that applies rules to a graph, and the rules that there are.

   A rule looks at one node and, backwards, at what made its operands. If it applies, it builds a
   replacement for the node's output and returns it; otherwise it builds nothing and returns NULL.
   The driver does the rest: it moves the uses, removes what died, and visits the new nodes. */
#ifndef LINNET_PASSES_REWRITE_H
#define LINNET_PASSES_REWRITE_H

#include "ops/emit.h"

/* A table of rules ends with a zero row. Rules see only nodes of one output. */
typedef struct rule {
  const op *op; /* NULL for any */
  value *(*apply)(builder *b, node *n);
  bool sees_bound; /* whether it copes with a node whose fields or ranks are not known yet */
} rule;

/* Marks the builder of a rule that needs none. */
#define UNUSED __attribute__((unused))

extern const rule identity_rules[], view_rules[], slice_rules[], shape_rules[], arithmetic_rules[];
extern const rule activation_rules[], normalization_rules[], attention_rules[];
extern const rule sinking_rules[], transpose_rules[], last_transpose_rules[], matmul_rules[],
    window_rules[], dilation_rules[];
extern const rule splitting_rules[], enlarging_rules[], gate_rules[], gating_rules[];
extern const rule merging_rules[], part_rules[], group_norm_rules[];
extern const rule bias_rules[], weight_rules[], lookup_rules[];
extern const rule quantization_rules[], dequantization_rules[];

typedef enum folding {
  FOLD_NOTHING,
  FOLD_EARLY, /* leaves dequantized weights and broadcasts, which a rule may yet absorb */
  FOLD_ALL,
} folding;

typedef struct rewriter {
  builder builder;
  double folding_work; /* what is left of the limit */
  int64_t rewrites_left;
} rewriter;

rewriter rewriter_on(graph *g, double folding_work, linnet_error *err);

/* One pass over the graph, with a list of tables that ends in NULL. */
void sweep(rewriter *r, folding folds, const rule *const *tables);
#define TABLES(...) ((const rule *const[]){__VA_ARGS__, NULL})

/* Has the builder put its nodes in front of `n`, under that node's name. */
void build_at(builder *b, node *n);

/* Gives the uses of each output to its replacement, and removes the nodes that this leaves dead. */
void replace_node(builder *b, node *n, value *const *replacements);

/* `n` again, on other operands. NULL for the descriptor keeps the node's own. */
value *remake(builder *b, const node *n, const void *descriptor, value *const *inputs);

/* Likewise with only the first operand changed, for a node of at most three. */
value *remake_on(builder *b, const node *n, const void *descriptor, value *x);

/* Likewise for a node with weights, which may gain a bias. */
value *remake_weighted(builder *b, const node *n, value *x, value *weights, value *bias);

/* Likewise with another output type, or with the default one if that is NULL. */
value *remake_as(builder *b, const node *n, value *const *inputs, const tensor_info *type);

/* A node's operands, in an array that the caller may change; NULL if memory ran out. */
value **copy_operands(builder *b, const node *n);

/* The passes that are no table of rules. */
bool fold_constants(rewriter *r, node *n, folding folds); /* whether it replaced the node */
void merge_duplicates(builder *b);
void widen_half_precision(builder *b);
bool choose_layouts(builder *b); /* whether it changed any */

#endif
