/* Translates elementwise nodes into a formula's instructions. */
#include <math.h>

#include "backends/cpu/elementwise/formula.h"
#include "backends/cpu/integer/coding.h"
#include "graph/element.h"
#include "ops/ops.h"

enum { NO_SLOT = 0 }; /* no instruction reads the output */

/* CARRIER_COUNT if there is none. */
static carrier carrier_of(const tensor_info *info) {
  if (info_is_quantized(info))
    return info_is_activation(info) ? CARRIER_FLOAT32 : CARRIER_COUNT;
  switch (info->dtype) {
  case LINNET_FLOAT32:
  case LINNET_FLOAT16: return CARRIER_FLOAT32;
  case LINNET_BOOL:
  case LINNET_INT8:
  case LINNET_UINT8:
  case LINNET_INT16:
  case LINNET_UINT16:
  case LINNET_INT32: return CARRIER_INT32;
  case LINNET_UINT32:
  case LINNET_INT64:
  case LINNET_UINT64: return CARRIER_INT64; /* which serves uint64 only where signs do not matter */
  default: return CARRIER_COUNT;
  }
}

/* A quantized value is computed on as its real numbers. */
static linnet_dtype type_of(const tensor_info *info) {
  return info_is_quantized(info) ? LINNET_FLOAT32 : info->dtype;
}

static uint8_t carrier_size(const tensor_info *info) {
  return carrier_of(info) == CARRIER_INT64 ? 8 : 4;
}

/* Kernels take their bounds as floats, and do not saturate to a narrow type. */
static bool has_exact_bounds(const linnet_unary *clamp, linnet_dtype dtype) {
  return clamp->alpha == truncf((float)clamp->alpha) && clamp->alpha <= dtype_highest(dtype) &&
         clamp->beta == truncf((float)clamp->beta) && clamp->beta >= dtype_lowest(dtype);
}

static elementwise_function *unary_kernel(const elementwise_kernels *k, const node *n) {
  linnet_unary_function function = ((const linnet_unary *)n->descriptor)->function;
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  if ((type_of(x) == LINNET_BOOL || type_of(x) == LINNET_UINT64) && function != LINNET_NOT)
    return NULL;
  if (function == LINNET_CLAMP && dtype_is_integer(type_of(x)) &&
      !has_exact_bounds(n->descriptor, type_of(x)))
    return NULL;
  if (type_of(y) != (function == LINNET_IS_NAN ? LINNET_BOOL : type_of(x)))
    return NULL;
  return type_of(x) == LINNET_BOOL ? k->logical_not : k->unary[carrier_of(x)][function];
}

static linnet_binary_function function_of(const node *n) {
  return n->op == &op_binary ? ((const linnet_binary *)n->descriptor)->function
                             : LINNET_BINARY_COUNT;
}

static bool swaps_operands(const node *n) {
  return function_of(n) == LINNET_GREATER || function_of(n) == LINNET_GREATER_EQUAL;
}

static elementwise_function *binary_kernel(const elementwise_kernels *k, const node *n) {
  linnet_binary_function function = function_of(n);
  if (swaps_operands(n))
    function = function == LINNET_GREATER ? LINNET_LESS : LINNET_LESS_EQUAL;
  const tensor_info *a = node_input(n, 0), *b = node_input(n, 1), *y = node_output(n, 0);
  bool compares = function >= LINNET_EQUAL;
  bool is_logical = function >= LINNET_AND && function <= LINNET_XOR;
  if (type_of(a) != type_of(b) || type_of(y) != (compares ? LINNET_BOOL : type_of(a)) ||
      (type_of(a) == LINNET_BOOL && !compares && !is_logical))
    return NULL;
  bool ignores_signs =
      function <= LINNET_MULTIPLY || (function >= LINNET_AND && function <= LINNET_NOT_EQUAL);
  if (type_of(a) == LINNET_UINT64 && function == LINNET_SHIFT_RIGHT)
    return k->uint64_shift_right;
  return type_of(a) == LINNET_UINT64 && !ignores_signs ? NULL : k->binary[carrier_of(a)][function];
}

static elementwise_function *select_kernel(const elementwise_kernels *k, const node *n) {
  linnet_dtype dtype = type_of(node_output(n, 0));
  bool is_plain = type_of(node_input(n, 0)) == LINNET_BOOL && type_of(node_input(n, 1)) == dtype &&
                  type_of(node_input(n, 2)) == dtype;
  return is_plain ? k->select[carrier_of(node_output(n, 0))] : NULL;
}

static elementwise_function *cast_kernel(const elementwise_kernels *k, const node *n) {
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  if (((const linnet_cast *)n->descriptor)->saturate && dtype_is_float(type_of(y)))
    return NULL;
  if ((dtype_is_float(type_of(x)) &&
       (type_of(y) == LINNET_UINT32 || type_of(y) == LINNET_UINT64)) ||
      (type_of(x) == LINNET_UINT64 && dtype_is_float(type_of(y))))
    return NULL;
  return type_of(y) == LINNET_BOOL ? k->is_nonzero[carrier_of(x)]
                                   : k->convert[carrier_of(x)][carrier_of(y)];
}

/* The kernel that works on the node's widened operands, or NULL. */
static elementwise_function *kernel_for(const elementwise_kernels *k, const node *n) {
  if (n->op != &op_unary && n->op != &op_binary && n->op != &op_select && n->op != &op_cast)
    return NULL;
  for (int i = 0; i < n->input_count; i++)
    if (carrier_of(node_input(n, i)) == CARRIER_COUNT)
      return NULL;
  if (carrier_of(node_output(n, 0)) == CARRIER_COUNT)
    return NULL;
  return n->op == &op_unary    ? unary_kernel(k, n)
         : n->op == &op_binary ? binary_kernel(k, n)
         : n->op == &op_select ? select_kernel(k, n)
                               : cast_kernel(k, n);
}

/* Every instruction set has the same kernels. */
bool formula_accepts(const node *n) { return kernel_for(isa_at(0)->elementwise, n) != NULL; }

typedef struct packed_call {
  packed_function function;
  uint16_t operand_flips, result_flips;
} packed_call;

/* Inverting the top bit changes between signed and unsigned order, and inverting all reverses it.
 */
static packed_call packed_extreme(linnet_dtype dtype, bool is_greatest) {
  if (!dtype_is_integer(dtype) || (dtype_bits(dtype) != 8 && dtype_bits(dtype) != 16))
    return (packed_call){PACKED_NONE};
  uint16_t flips = (dtype == LINNET_INT8     ? 0x8080
                    : dtype == LINNET_UINT16 ? 0x8000
                                             : 0) ^
                   (is_greatest ? 0xffff : 0);
  return (packed_call){dtype_bits(dtype) == 8 ? PACKED_LEAST_BYTE : PACKED_LEAST_SHORT, flips,
                       flips};
}

/* What gives the node's result from its stored operands. A quantization that all share keeps their
   order. */
static packed_call packed_call_for(const node *n) {
  enum { EACH_BOOL = 0x0101 };
  const tensor_info *y = node_output(n, 0);
  for (int i = 0; i < n->input_count; i++)
    if (!info_same_type(node_input(n, i), y))
      return (packed_call){PACKED_NONE};
  linnet_binary_function function = function_of(n);
  if (function == LINNET_MINIMUM || function == LINNET_MAXIMUM)
    return packed_extreme(y->dtype, function == LINNET_MAXIMUM);
  if (y->dtype != LINNET_BOOL)
    return (packed_call){PACKED_NONE};
  switch (function) {
  case LINNET_AND:
  case LINNET_OR: return packed_extreme(LINNET_UINT8, function == LINNET_OR);
  case LINNET_XOR:
  case LINNET_NOT_EQUAL: return (packed_call){PACKED_XOR};
  case LINNET_EQUAL: return (packed_call){PACKED_XOR, .result_flips = EACH_BOOL};
  default: /* `not` is the only unary function of a bool, and takes it as both operands */
    return (packed_call){n->op == &op_unary ? PACKED_LEAST_BYTE : PACKED_NONE,
                         .result_flips = EACH_BOOL};
  }
}

/* A value as it is stored and as its carrier holds it. The latter is made when it is first needed,
   and a bool may have no other. */
typedef struct variable {
  const value *value;
  uint8_t stored, wide;
} variable;

/* Until buffers are assigned, instruction i writes slot MAX_SWEPT + i. */
typedef struct assembler {
  const elementwise_kernels *kernels;
  variable variables[MAX_FORMULA_INPUTS + MAX_FORMULA_NODES];
  instruction instructions[MAX_INSTRUCTIONS];
  int variable_count, count;
} assembler;

static uint8_t append(assembler *a, instruction i) {
  i.result = (uint8_t)(MAX_SWEPT + a->count);
  a->instructions[a->count++] = i;
  return i.result;
}

static variable *variable_of(assembler *a, const value *v) {
  variable *found = a->variables;
  while (found->value != v)
    found++;
  return found;
}

static uint8_t wide_slot(assembler *a, const value *v) {
  variable *found = variable_of(a, v);
  const linnet_quantization *q = &v->info.quantization;
  elementwise_function *widen =
      (info_is_quantized(&v->info) ? a->kernels->dequantize : a->kernels->widen)[v->info.dtype];
  if (!widen)
    return found->stored;
  if (found->wide == NO_SLOT)
    found->wide =
        append(a, (instruction){widen, q->scale, (float)q->zero_point, .operands = {found->stored},
                                .result_size = carrier_size(&v->info)});
  return found->wide;
}

static uint8_t stored_size(const node *n) {
  return (uint8_t)linnet_dtype_size(node_output(n, 0)->dtype);
}

/* These three give the slot of the stored result, or NO_SLOT if the node is not for them. */

static uint8_t assemble_packed(assembler *a, const node *n) {
  packed_call call = packed_call_for(n);
  uint8_t first = variable_of(a, node_value(n, 0))->stored;
  uint8_t last = variable_of(a, node_value(n, n->input_count - 1))->stored;
  if (call.function == PACKED_NONE || first == NO_SLOT || last == NO_SLOT)
    return NO_SLOT;
  return append(a, (instruction){a->kernels->packed[call.function], call.operand_flips,
                                 call.result_flips, .operands = {first, last},
                                 .result_size = stored_size(n)});
}

/* Narrowing wraps, but a float saturates. */
static uint8_t assemble_saturation(assembler *a, const node *n) {
  linnet_dtype dtype = type_of(node_output(n, 0));
  if (n->op != &op_cast || !dtype_is_float(type_of(node_input(n, 0))) || !dtype_is_integer(dtype) ||
      stored_size(n) > 2)
    return NO_SLOT;
  return append(a, (instruction){a->kernels->saturate[stored_size(n)], (float)dtype_lowest(dtype),
                                 (float)dtype_highest(dtype),
                                 .operands = {wide_slot(a, node_value(n, 0))},
                                 .result_size = stored_size(n)});
}

/* A sum or a difference joins the multiplication just before it, if nothing else reads that. */
static uint8_t assemble_multiply_add(assembler *a, const node *n) {
  bool subtracts = function_of(n) == LINNET_SUBTRACT;
  if ((!subtracts && function_of(n) != LINNET_ADD) || !info_is_float32(node_output(n, 0)) ||
      a->count == 0 || node_value(n, 0) == node_value(n, 1))
    return NO_SLOT;
  uint8_t slots[] = {wide_slot(a, node_value(n, 0)), wide_slot(a, node_value(n, 1))};
  instruction *last = &a->instructions[a->count - 1];
  int side = slots[1] == last->result;
  const value *product = node_value(n, side);
  if (slots[side] != last->result ||
      last->kernel != a->kernels->binary[CARRIER_FLOAT32][LINNET_MULTIPLY] ||
      function_of(product->producer) != LINNET_MULTIPLY || value_only_user(product) != n)
    return NO_SLOT;
  last->kernel = a->kernels->multiply_add;
  last->operands[2] = slots[1 - side];
  last->alpha = subtracts && side == 1 ? -1 : 1;
  last->beta = subtracts && side == 0 ? -1 : 1;
  return last->result;
}

static instruction main_instruction(assembler *a, const node *n) {
  instruction i = {kernel_for(a->kernels, n), .result_size = carrier_size(node_output(n, 0))};
  for (int k = 0; k < n->input_count; k++)
    i.operands[k ^ swaps_operands(n)] = wide_slot(a, node_value(n, k));
  if (n->op == &op_unary) {
    i.alpha = (float)((const linnet_unary *)n->descriptor)->alpha;
    i.beta = (float)((const linnet_unary *)n->descriptor)->beta;
  }
  return i;
}

static variable assemble_in_carrier(assembler *a, const node *n, bool is_last) {
  instruction i = main_instruction(a, n);
  const tensor_info *y = node_output(n, 0);
  bool only_copies = i.kernel == a->kernels->unary[carrier_of(y)][LINNET_IDENTITY];
  /* The last instruction writes the output, so a copy must stay unless it can take that place. */
  bool is_fresh = a->count > 0 && i.operands[0] == a->instructions[a->count - 1].result;
  elementwise_function *narrow =
      (info_is_quantized(y) ? a->kernels->quantize : a->kernels->narrow)[y->dtype];
  uint8_t slot = only_copies && (!is_last || is_fresh || narrow) ? i.operands[0] : append(a, i);
  if (y->dtype == LINNET_BOOL && !is_last)
    return (variable){n->outputs[0], .wide = slot};
  if (narrow)
    slot = append(a, (instruction){narrow, y->quantization.scale, (float)y->quantization.zero_point,
                                   .operands = {slot}, .result_size = stored_size(n)});
  return (variable){n->outputs[0], .stored = slot};
}

static void assemble(assembler *a, const node *n, bool is_last) {
  uint8_t slot = assemble_packed(a, n);
  slot = slot != NO_SLOT ? slot : assemble_saturation(a, n);
  slot = slot != NO_SLOT ? slot : assemble_multiply_add(a, n);
  variable made = slot != NO_SLOT ? (variable){n->outputs[0], .stored = slot}
                                  : assemble_in_carrier(a, n, is_last);
  a->variables[a->variable_count++] = made;
}

/* Gives each result the first buffer that nothing will read again. Returns how many are used. */
static int assign_buffers(instruction *instructions, int count) {
  int last_read[MAX_SLOTS] = {0}, busy_until[MAX_INSTRUCTIONS], buffer_count = 0;
  uint8_t renamed[MAX_SLOTS];
  for (int slot = 0; slot < MAX_SWEPT; slot++)
    renamed[slot] = (uint8_t)slot;
  for (int index = 0; index < count; index++)
    for (int k = 0; k < MAX_ARITY; k++)
      last_read[instructions[index].operands[k]] = index;

  for (int index = 0; index < count; index++) {
    instruction *i = &instructions[index];
    for (int k = 0; k < MAX_ARITY; k++)
      i->operands[k] = renamed[i->operands[k]];
    if (index == count - 1) {
      i->result = 0;
      break;
    }
    int buffer = 0;
    while (buffer < buffer_count && busy_until[buffer] >= index)
      buffer++;
    buffer_count += buffer == buffer_count;
    busy_until[buffer] = last_read[i->result];
    i->result = renamed[i->result] = (uint8_t)(MAX_SWEPT + buffer);
  }
  return buffer_count;
}

static double seconds_per_element(const node *n) {
  const linnet_unary *unary = n->op == &op_unary ? n->descriptor : NULL;
  bool is_curve = unary && unary->function >= LINNET_SQRT && unary->function != LINNET_RELU &&
                  unary->function != LINNET_CLAMP;
  return is_curve ? 2e-10 : 5e-11;
}

linnet_status formula_compile(compiler *c, node *const *nodes, int node_count, value *const *inputs,
                              int input_count, const formula **result) {
  assembler a;
  a.kernels = cpu_kernels(c)->elementwise;
  a.count = 0;
  a.variable_count = input_count;
  for (int k = 0; k < input_count; k++)
    a.variables[k] = (variable){inputs[k], .stored = (uint8_t)(1 + k)};
  for (int k = 0; k < node_count; k++)
    assemble(&a, nodes[k], k == node_count - 1);

  formula *p = arena_allocate(c->arena, 1, sizeof *p + (size_t)a.count * sizeof(instruction));
  if (!p)
    return budget_exhausted(c->arena->budget, c->err);
  *p = (formula){cpu_kernels(c), input_count, assign_buffers(a.instructions, a.count), a.count};
  size_t widest = sizeof(float);
  for (int k = 0; k < a.count; k++) {
    p->instructions[k] = a.instructions[k];
    widest = a.instructions[k].result_size > widest ? a.instructions[k].result_size : widest;
  }
  for (int k = 0; k <= input_count; k++) {
    const value *v = k == 0 ? nodes[node_count - 1]->outputs[0] : inputs[k - 1];
    p->sizes[k] = (uint8_t)linnet_dtype_size(v->info.dtype);
    widest = p->sizes[k] > widest ? p->sizes[k] : widest;
  }
  for (int k = 0; k < node_count; k++)
    p->seconds += seconds_per_element(nodes[k]);
  formula_choose_piece(p, widest);
  *result = p;
  return LINNET_OK;
}
