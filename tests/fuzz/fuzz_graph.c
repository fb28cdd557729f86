/* Builds valid but strange graphs through graph.h, with the input's bytes as its choices.

   A tame graph has only continuous functions of moderate numbers, so each cpu step must agree with
   the reference. A wild one has any function, type, scale and setting, and must merely not crash.
 */
#include <linnet/graph.h>
#include <linnet/ops.h>
#include <stdlib.h>
#include <string.h>

#include "exercise.h"

enum { MOST_VALUES = 24, MOST_OPERANDS = 4, MOST_BYTES = 1 << 16 };

typedef struct maker {
  const uint8_t *next, *end;
  dice dice; /* for the elements of tensors */
  bool wild;
  linnet_graph *graph;
  linnet_value *values[MOST_VALUES];
  int value_count;
} maker;

/* A node to be, whose first operand is an existing value. */
typedef struct draft {
  linnet_op op;
  _Alignas(max_align_t) char descriptor[LINNET_MAX_DESCRIPTOR_SIZE];
  linnet_operand operands[MOST_OPERANDS];
  int operand_count;
} draft;

static int choose(maker *m, int count) { return m->next < m->end ? *m->next++ % count : 0; }

#define CHOOSE_FROM(m, array) (array)[choose(m, sizeof(array) / sizeof *(array))]

/* Types and shapes */

static int64_t choose_size(maker *m) {
  static const int64_t sizes[] = {1, 2, 3, 4, 1, 2, 3, 5, 7, 8, 9, 16, 17, 33, 64, 0};
  return CHOOSE_FROM(m, sizes);
}

static void choose_type(maker *m, linnet_tensor_info *info) {
  static const linnet_dtype usual[] = {LINNET_FLOAT32, LINNET_INT8, LINNET_FLOAT32, LINNET_UINT8,
                                       LINNET_INT16};
  static const float scales[] = {0.02F, 0.0625F, 0.3F, 1, 1e-30F, 1e30F, 1e-44F, 3e-6F};
  bool is_any = m->wild && choose(m, 2);
  info->dtype = is_any ? (linnet_dtype)choose(m, LINNET_DTYPE_COUNT) : CHOOSE_FROM(m, usual);
  info->quantization = (linnet_quantization){0};
  if (strstr(linnet_dtype_name(info->dtype), "int") && (!m->wild || choose(m, 4))) {
    info->quantization.scale = scales[choose(m, m->wild ? 8 : 4)];
    info->quantization.zero_point = choose(m, 2) ? choose(m, 128) : 0;
  }
}

/* Like `x`, with some axes of size 1. */
static linnet_tensor_info broadcasting_to(maker *m, linnet_tensor_info x) {
  int ones = choose(m, 256);
  for (int axis = 0; axis < x.rank; axis++)
    x.dims[axis] = ones & 1 << axis ? 1 : x.dims[axis];
  return x;
}

/* Operands */

static void add_operand(draft *d, linnet_tensor_info info) {
  d->operands[d->operand_count++].info = info;
}

static void add_weights(maker *m, draft *d, linnet_tensor_info weights, int channel_axis) {
  static const float scales[64] = {[0 ... 7] = 0.004F, [8 ... 63] = 0.03F};
  int64_t channels = weights.dims[channel_axis];
  if (choose(m, 4) == 3)
    choose_type(m, &weights);
  if (weights.dtype == LINNET_INT8 && channels <= 64 && choose(m, 2))
    weights.quantization = (linnet_quantization){.axis = channel_axis, channels, scales};
  add_operand(d, weights);
  bool is_float = d->operands[0].info.dtype == LINNET_FLOAT32;
  if (choose(m, 2))
    add_operand(d, (linnet_tensor_info){is_float ? LINNET_FLOAT32 : LINNET_INT32, 1, {channels}});
}

static void add_filter(maker *m, draft *d, linnet_tensor_info filter) {
  int64_t *depth = &filter.dims[filter.rank - 1];
  int64_t groups = choose(m, 2) ? 1 : choose(m, 4) ? *depth : 2;
  filter.dims[0] = groups * (groups > 2 ? 1 + choose(m, 2) : choose_size(m));
  *depth /= groups ? groups : 1;
  int size = choose(m, 6);
  for (int axis = 1; axis < filter.rank - 1; axis++)
    filter.dims[axis] = size ? size : 1 + choose(m, 7);
  add_weights(m, d, filter, 0);
}

static void add_indices(maker *m, draft *d, linnet_tensor_info x) {
  linnet_tensor_info indices = broadcasting_to(m, x);
  indices.dtype = choose(m, 2) ? LINNET_INT32 : LINNET_INT64;
  indices.quantization = (linnet_quantization){0};
  indices.rank = choose(m, 2) ? x.rank : choose(m, x.rank + 1);
  add_operand(d, indices);
}

/* Chance alone would seldom give operands that suit these operators. */
static void choose_operands(maker *m, draft *d) {
  linnet_tensor_info x = d->operands[0].info, other = x;
  int last = x.rank > 0 ? x.rank - 1 : 0;
  int64_t depth = x.rank > 0 ? x.dims[last] : 1;
  switch (d->op) {
  case LINNET_OP_CONVOLUTION:
  case LINNET_OP_TRANSPOSED_CONVOLUTION:
    if (x.rank >= 3)
      add_filter(m, d, x);
    return;
  case LINNET_OP_MATMUL:
    other.rank = x.rank > 2 && choose(m, 4) == 3 ? x.rank : 2;
    other.dims[other.rank - 2] = depth;
    other.dims[other.rank - 1] = choose(m, 4) ? choose_size(m) : depth;
    add_weights(m, d, other, other.rank - 1);
    return;
  case LINNET_OP_ATTENTION:
    other.dims[2] = choose_size(m);
    add_operand(d, other);
    add_operand(d, other);
    return;
  case LINNET_OP_RECURRENT:
    add_operand(d, (linnet_tensor_info){x.dtype, 2, {depth, depth / (1 + choose(m, 4))}});
    return;
  case LINNET_OP_GATHER: add_indices(m, d, x); return;
  case LINNET_OP_SCATTER: add_indices(m, d, x); break;
  case LINNET_OP_SELECT: add_operand(d, broadcasting_to(m, x)); break;
  case LINNET_OP_CONCAT:
    other.dims[choose(m, last + 1)] = choose_size(m);
    add_operand(d, choose(m, 2) ? x : other);
    return;
  case LINNET_OP_BINARY:
  case LINNET_OP_GRID_SAMPLE:
  case LINNET_OP_SUPPRESS: break;
  case LINNET_OP_NORMALIZE:
    if (choose(m, 2))
      break;
  default: return;
  }
  add_operand(d, broadcasting_to(m, x));
}

/* Descriptors */

static double choose_number(maker *m) {
  static const double numbers[] = {1,      2,      0,     3,       1,      2,     -1,     4,
                                   -2,     5,      7,     0.5,     1e-30,  1000,  0x1p20, -0x1p20,
                                   0x1p31, 0x1p40, -1000, -0x1p63, 0x1p63, 1e300, -0.5,   65537};
  return numbers[choose(m, m->wild ? 24 : 12)];
}

static double choose_function(maker *m, linnet_op op) {
  static const int unary[] = {LINNET_RELU, LINNET_ABS,        LINNET_NEGATE,     LINNET_CLAMP,
                              LINNET_TANH, LINNET_SIGMOID,    LINNET_HARD_SWISH, LINNET_GELU,
                              LINNET_ELU,  LINNET_LEAKY_RELU, LINNET_SILU};
  static const int binary[] = {LINNET_ADD,     LINNET_SUBTRACT, LINNET_MULTIPLY,
                               LINNET_MINIMUM, LINNET_MAXIMUM,  LINNET_PRELU};
  if (op == LINNET_OP_UNARY)
    return m->wild ? choose(m, LINNET_UNARY_COUNT) : CHOOSE_FROM(m, unary);
  if (op == LINNET_OP_BINARY)
    return m->wild ? choose(m, LINNET_BINARY_COUNT) : CHOOSE_FROM(m, binary);
  return choose(m, op == LINNET_OP_REDUCE ? 7 : 3);
}

static linnet_status validate(const draft *d, const linnet_tensor_info *type,
                              linnet_tensor_info *output) {
  linnet_operation operation = {d->op, d->descriptor, d->operands, d->operand_count, 1, type};
  return linnet_operator_validate(&operation, output, NULL);
}

static void choose_field(maker *m, draft *d, const char *field) {
  double numbers[LINNET_MAX_RANK];
  linnet_tensor given = {{LINNET_FLOAT64, 1, {1}}, numbers};
  int rank = d->operands[0].info.rank;
  int lengths[] = {rank > 2 ? rank - 2 : 1, rank, 1, 2};
  int length = CHOOSE_FROM(m, lengths);
  bool counts_up = strcmp(field, "axes") == 0 && rank > 0;
  numbers[0] = strcmp(field, "function") == 0 ? choose_function(m, d->op) : choose_number(m);
  linnet_descriptor_set(d->op, d->descriptor, field, &given, NULL);
  for (int i = 1; i < length; i++)
    numbers[i] = counts_up ? (choose(m, 2) + i + 1) % rank : choose_number(m);
  given.info.dims[0] = length;
  linnet_descriptor_set(d->op, d->descriptor, field, &given, NULL); /* fails unless a sequence */
}

/* A setting is taken back if it spoils a valid node. */
static void choose_descriptor(maker *m, draft *d) {
  bool is_valid = validate(d, NULL, NULL) == LINNET_OK;
  for (int i = 0; linnet_op_field(d->op, i); i++) {
    if (i > 0 && choose(m, 2) == 0)
      continue;
    draft changed = *d;
    choose_field(m, &changed, linnet_op_field(d->op, i));
    bool stays_valid = validate(&changed, NULL, NULL) == LINNET_OK;
    if (stays_valid || !is_valid) {
      *d = changed;
      is_valid = stays_valid;
    }
  }
}

/* The graph */

static bool is_small(const linnet_tensor_info *info) {
  return (uint64_t)linnet_tensor_bytes(info) <= MOST_BYTES;
}

static linnet_value *make_operand(maker *m, const linnet_tensor_info *info) {
  int kind = choose(m, 4);
  for (int i = 0; kind == 2 && i < m->value_count; i++) {
    const linnet_tensor_info *old = linnet_value_info(m->values[i]);
    if (old->dtype == info->dtype && old->rank == info->rank &&
        memcmp(old->dims, info->dims, info->rank * sizeof *info->dims) == 0)
      return m->values[i];
  }
  if (kind == 3)
    return linnet_graph_input(m->graph, "operand", info);
  linnet_tensor constant = {*info, malloc(linnet_tensor_bytes(info))};
  fill_tensor(&constant, &m->dice, m->wild && choose(m, 4) == 3);
  linnet_value *v = linnet_graph_constant(m->graph, &constant);
  free(constant.data);
  return v;
}

static linnet_op choose_op(maker *m) {
  static const linnet_op favourites[] = {
      LINNET_OP_CONVOLUTION, LINNET_OP_UNARY,  LINNET_OP_BINARY, LINNET_OP_MATMUL,
      LINNET_OP_TRANSPOSE,   LINNET_OP_CONCAT, LINNET_OP_POOL,   LINNET_OP_CAST};
  return choose(m, 2) ? (linnet_op)choose(m, LINNET_OP_IF) : CHOOSE_FROM(m, favourites);
}

/* It overflows or not by the order of its factors, and a zero among them then gives 0 or NaN. */
static bool is_long_product(const draft *d) {
  enum { SHORT_BYTES = 64 };
  const linnet_reduce *reduce = (const void *)d->descriptor;
  const linnet_cumulate *cumulate = (const void *)d->descriptor;
  return linnet_tensor_bytes(&d->operands[0].info) > SHORT_BYTES &&
         (d->op == LINNET_OP_REDUCE ? reduce->function == LINNET_REDUCE_PRODUCT
                                    : d->op == LINNET_OP_CUMULATE && cumulate->product);
}

static void add_node(maker *m) {
  linnet_value *inputs[MOST_OPERANDS];
  inputs[0] = m->values[m->value_count - 1 - (choose(m, 4) < 3 ? 0 : choose(m, m->value_count))];
  draft d = {choose_op(m)};
  add_operand(&d, *linnet_value_info(inputs[0]));
  choose_operands(m, &d);
  choose_descriptor(m, &d);
  /* With no epsilon, a constant line would be divided by its own rounding errors. */
  if (!m->wild && d.op == LINNET_OP_NORMALIZE)
    ((linnet_normalize *)d.descriptor)->epsilon = 0.01;
  linnet_tensor_info asked = {0}, output;
  choose_type(m, &asked);
  const linnet_tensor_info *type = d.op == LINNET_OP_CAST || choose(m, 4) == 3 ? &asked : NULL;
  if (validate(&d, type, &output) != LINNET_OK || !is_small(&output) ||
      (!m->wild && is_long_product(&d)))
    return;
  for (int i = 1; i < d.operand_count; i++) {
    if (!is_small(&d.operands[i].info))
      return;
    inputs[i] = make_operand(m, &d.operands[i].info);
  }
  linnet_node node = {d.op, d.descriptor, inputs, d.operand_count, .output_type = type};
  linnet_value *result = linnet_graph_add(m->graph, &node);
  /* Verification allows for one tie in a step, and 16-bit arithmetic may round each the other way.
   */
  bool must_be_seen =
      !m->wild && output.dtype == LINNET_INT16 && d.operands[0].info.dtype == LINNET_INT16;
  if (result && (choose(m, 4) == 3 || must_be_seen))
    linnet_graph_output(m->graph, "inner", result);
  m->values[m->value_count++] = result;
}

static void add_input(maker *m) {
  linnet_tensor_info info = {.rank = choose(m, 2) ? choose(m, 7) : 4};
  choose_type(m, &info);
  for (int axis = 0; axis < info.rank; axis++)
    info.dims[axis] = axis == 0 && info.rank > 3 ? 1 + choose(m, 2) : choose_size(m);
  m->values[m->value_count++] = is_small(&info) ? linnet_graph_input(m->graph, "x", &info) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  maker m = {data, data + size, {hash_bytes(data, size)}};
  m.wild = choose(&m, 2);
  m.graph = linnet_graph_create(
      &(linnet_model_options){.unoptimized = choose(&m, 4) == 3, .limits = fuzzing_limits});
  add_input(&m);
  while (m.next < m.end && m.value_count < MOST_VALUES && m.values[m.value_count - 1] &&
         linnet_graph_status(m.graph, NULL) == LINNET_OK)
    add_node(&m);
  linnet_graph_output(m.graph, "y", m.values[m.value_count - 1]);

  linnet_model *model = NULL;
  linnet_error error = {0};
  require_message(linnet_graph_finish(m.graph, &model, &error), &error);
  if (!model)
    return 0;
  bool runs = exercise_runs(model, &m.dice, !m.wild);
  if (roll(&m.dice, 4) == 0)
    exercise_saving(model, &m.dice, runs);
  linnet_model_free(model);
  return 0;
}
