/* Running sums and products of float32, int32 and int64. A row is one slab before the axis. */
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/lines.h"
#include "graph/element.h"
#include "ops/shape.h"

enum { FEW_LINES = 3 }; /* are quicker one by one than side by side */

typedef struct cumulate_state {
  const cpu_isa *isa;
  linnet_cumulate options;
  linnet_dtype dtype;
  int64_t length, inner;
} cumulate_state;

/* The lines of a slab, from the end at which they start. */
typedef struct slab {
  char *input, *output;
  int64_t length;
  ptrdiff_t step; /* in bytes */
} slab;

/* Floats are summed in double, since a long running sum loses its small terms. Integers wrap. */
#define CUMULATE_LINE(name, element, total_type)                                                   \
  static void name(slab s, bool multiplies) {                                                      \
    total_type total = multiplies;                                                                 \
    for (; s.length > 0; s.length--, s.input += s.step, s.output += s.step) {                      \
      element term = *(const element *)s.input;                                                    \
      total = multiplies ? total * term : total + term;                                            \
      *(element *)s.output = (element)total;                                                       \
    }                                                                                              \
  }

CUMULATE_LINE(cumulate_floats, float, double)
CUMULATE_LINE(cumulate_words, uint32_t, uint32_t)
CUMULATE_LINE(cumulate_longs, uint64_t, uint64_t)

/* Each place of the output is the one before it, combined with the input's. */
static void cumulate_integer_lines(const cumulate_state *state, slab s, ptrdiff_t size) {
  plane before = {s.output, s.step, size}, results = {s.output + s.step, s.step, size};
  plane terms = {s.input + s.step, s.step, size};
  memcpy(s.output, s.input, (size_t)(state->inner * size));
  state->isa->elementwise
      ->binary[size == 8 ? CARRIER_INT64 : CARRIER_INT32]
              [state->options.product ? LINNET_MULTIPLY : LINNET_ADD](&(elementwise_job){
                  &results, {&before, &terms}, (size_t)s.length - 1, (size_t)state->inner});
}

static void cumulate_slab(const cumulate_state *state, slab s, ptrdiff_t size) {
  bool multiplies = state->options.product, is_float = state->dtype == LINNET_FLOAT32;
  if (state->inner <= FEW_LINES) {
    for (int64_t line = 0; line < state->inner; line++, s.input += size, s.output += size)
      (is_float ? cumulate_floats : size == 8 ? cumulate_longs : cumulate_words)(s, multiplies);
  } else if (is_float) {
    state->isa->lines->cumulate(&(running_job){(float *)s.input, (float *)s.output,
                                               (size_t)state->inner, (size_t)s.length,
                                               s.step / size, multiplies});
  } else {
    cumulate_integer_lines(state, s, size);
  }
}

/* Exclusive totals are inclusive ones that are written a place later. */
static linnet_status cumulate_run(const step *s, const tile *t) {
  const cumulate_state *state = s->state;
  const linnet_cumulate *options = &state->options;
  ptrdiff_t size = (ptrdiff_t)linnet_dtype_size(state->dtype);
  ptrdiff_t stride = (options->reverse ? -size : size) * state->inner;
  for (int64_t row = t->rows.begin; row < t->rows.end; row++) {
    int64_t first = (row * state->length + options->reverse * (state->length - 1)) * state->inner;
    char *output = tensor_at(t->outputs, first);
    for (int64_t line = 0; options->exclusive && line < state->inner; line++)
      element_set(state->dtype, output, line, options->product);
    int64_t length = state->length - options->exclusive;
    if (length > 0)
      cumulate_slab(
          state,
          (slab){tensor_at(t->inputs, first), output + options->exclusive * stride, length, stride},
          size);
  }
  return LINNET_OK;
}

static bool cumulate_accepts(const node *n) {
  const tensor_info *x = node_input(n, 0);
  return (x->dtype == LINNET_FLOAT32 || x->dtype == LINNET_INT32 || x->dtype == LINNET_INT64) &&
         !info_is_quantized(x) && info_same_type(x, node_output(n, 0));
}

static linnet_status cumulate_compile(compiler *c, node *n) {
  const linnet_cumulate *options = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  int axis = axis_index(options->axis, x->rank);
  cumulate_state *state;
  TRY_NEW(state, c->arena, 1, c->err);
  *state = (cumulate_state){cpu_kernels(c), *options, x->dtype, x->dims[axis],
                            info_product(x, axis + 1, x->rank)};
  return compiler_add_step(c, &(step){"cumulate", state, cumulate_run, READS({node_value(n, 0)}),
                                      WRITES({n->outputs[0]}), .rows = info_product(x, 0, axis),
                                      .seconds = 1e-9 * (double)info_elements(x)});
}

const cpu_rule cumulate_rules[] = {{&op_cumulate, cumulate_accepts, cumulate_compile}, {0}};
