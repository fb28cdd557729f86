/* The cpu back end: gives each node to the first rule that accepts it. */
#include "backends/cpu/cpu.h"

#include "backends/cpu/elementwise/sweep.h"

/* X(name) stands for the array name_rules, which a file of steps defines. */
#define RULE_ARRAYS(X)                                                                             \
  X(convolution)                                                                                   \
  X(transposed)                                                                                    \
  X(product)                                                                                       \
  X(block_product)                                                                                 \
  X(resize)                                                                                        \
  X(pad)                                                                                           \
  X(prepare_image)                                                                                 \
  X(integer_convolution)                                                                           \
  X(integer_matmul)                                                                                \
  X(dynamic_quantize)                                                                              \
  X(byte_elementwise)                                                                              \
  X(elementwise)                                                                                   \
  X(copy)                                                                                          \
  X(gather)                                                                                        \
  X(pool)                                                                                          \
  X(lines)                                                                                         \
  X(cumulate)                                                                                      \
  X(top_k)                                                                                         \
  X(fused_attention)                                                                               \
  X(recurrent)                                                                                     \
  X(integer_reduce)                                                                                \
  X(exact_reduce)                                                                                  \
  X(grid_sample)                                                                                   \
  X(twin)                                                                                          \
  /* end of the rule arrays */

#define DECLARE_RULES(name) extern const cpu_rule name##_rules[];
#define NAME_RULES(name) name##_rules,
RULE_ARRAYS(DECLARE_RULES)
static const cpu_rule *const rule_arrays[] = {RULE_ARRAYS(NAME_RULES) NULL};

bool node_is_float32(const node *n) {
  for (int i = 0; i <= n->input_count; i++) {
    const tensor_info *info = i < n->input_count ? node_input(n, i) : node_output(n, 0);
    if (info && (!info_is_float32(info) || info_elements(info) == 0))
      return false;
  }
  return true;
}

range needs_same_rows(const step *s, int input, range rows) {
  const value *v = s->inputs[input].value;
  return v ? broadcast_needs(&s->outputs->value->info, &v->info, rows) : rows;
}

const cpu_rule *cpu_rule_for(const node *n) {
  for (const cpu_rule *const *rules = rule_arrays; *rules; rules++)
    for (const cpu_rule *rule = *rules; rule->op; rule++)
      if (rule->op == n->op && (!rule->accepts || rule->accepts(n)))
        return rule;
  return NULL;
}

static linnet_status cpu_open(arena *a, void **context, linnet_error *err) {
  (void)a;
  *context = (void *)isa_choose();
  if (*context)
    return LINNET_OK;
  char names[128];
  text list = text_over(names, sizeof names);
  for (size_t index = 0; isa_at(index); index++)
    text_add(&list, "%s%s", index ? ", " : "", isa_at(index)->name);
  return error_set(err, LINNET_ERROR_ARGUMENT,
                   "LINNET_ISA names no instruction set of this build; unset it or use one of %s",
                   names);
}

static bool cpu_accepts(void *context, const node *n, linnet_error *why) {
  (void)context;
  if (cpu_rule_for(n))
    return true;
  error_set(why, LINNET_ERROR_UNSUPPORTED, "it has no kernel for these types and options");
  return false;
}

static linnet_status cpu_compile(compiler *c, node *n) { return cpu_rule_for(n)->compile(c, n); }

const backend backend_cpu = {
    .name = "cpu", .open = cpu_open, .accepts = cpu_accepts, .compile = cpu_compile};
