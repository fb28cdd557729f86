/* Random numbers from the Philox 4x32-10 generator, which hashes a counter under a key. Each
   operator keeps its counter in a variable, so runs differ and resetting the session repeats
   them. */
#include <math.h>

#include "formats/tflite/file.h"
#include "formats/tflite/lowerings.h"

/* 32-bit words are held in uint64 tensors, so that their products fit. */
static value *word(builder *b, uint32_t bits) { return emit_scalar(b, LINNET_UINT64, bits); }

static value *low_half(builder *b, value *x) {
  return emit_binary(b, LINNET_AND, x, word(b, UINT32_MAX));
}
static value *high_half(builder *b, value *x) {
  return emit_binary(b, LINNET_SHIFT_RIGHT, x, word(b, 32));
}

/* Gives four words for each counter, as [counters, 4]. */
static value *philox(builder *b, value *counters, uint64_t seed, uint64_t stream) {
  enum { ROUNDS = 10 };
  static const uint32_t multipliers[] = {0xD2511F53, 0xCD9E8D57};
  static const uint32_t key_steps[] = {0x9E3779B9, 0xBB67AE85};
  counters = emit_unsqueeze(b, emit_cast(b, counters, LINNET_UINT64), LIST(1));
  uint32_t key[] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
  value *words[] = {low_half(b, counters), high_half(b, counters), word(b, (uint32_t)stream),
                    word(b, (uint32_t)(stream >> 32))};
  for (int pass = 0; pass < ROUNDS; pass++) {
    value *products[] = {times(b, words[2], word(b, multipliers[1])),
                         times(b, words[0], word(b, multipliers[0]))};
    for (size_t i = 0; i < 2; i++) {
      value *mixed = emit_binary(b, LINNET_XOR, high_half(b, products[i]), words[2 * i + 1]);
      words[2 * i] = emit_binary(b, LINNET_XOR, mixed, word(b, key[i]));
      words[2 * i + 1] = low_half(b, products[i]);
      key[i] += key_steps[i];
    }
  }
  return emit_concat(b, words, COUNT_OF(words), 1);
}

/* Enough float32 numbers from 0 up to 1 to fill `shape`, as [groups, 4]. */
static value *draw(operation *o, value *shape) {
  enum { SEED, STREAM };
  enum { FRACTION_BITS = 23 };
  builder *b = o->builder;
  scope *s = o->scope;
  const declaration *result = tflite_operand(s->subgraph, s->current, OPERATOR_OUTPUTS, 0);
  if (!result)
    return REJECT(o, "it has no output");
  value *count = emit_reduce(b, LINNET_REDUCE_PRODUCT, shape, LIST(0), false);
  value *groups = emit_binary_scalar(b, LINNET_DIVIDE, shifted(b, count, 3), 4);
  value *first = s->variables[result->counter];
  tflite_assign(s, result->counter, plus(b, first, groups));

  /* LiteRT keeps the low 32 bits of each seed. */
  uint64_t seed = (uint64_t)option_integer(o, SEED);
  uint64_t stream = (uint64_t)option_integer(o, STREAM);
  if (seed == 0 && stream == 0) /* unseeded operators must not repeat one another */
    stream = (uint64_t)result->counter;
  value *words = philox(b, plus(b, emit_iota(b, groups), first), seed, stream);
  value *fractions = emit_binary_scalar(b, LINNET_AND, emit_cast(b, words, LINNET_INT32),
                                        (1 << FRACTION_BITS) - 1);
  return emit_binary_scalar(b, LINNET_DIVIDE, emit_cast(b, fractions, LINNET_FLOAT32),
                            1 << FRACTION_BITS);
}

static value *fill_shape(builder *b, value *numbers, value *shape) {
  value *count = emit_reduce(b, LINNET_REDUCE_PRODUCT, shape, LIST(0), true);
  return emit_reshape_to(
      b, emit_slice_between(b, emit_reshape(b, numbers, LIST(-1)), 0, NULL, count), shape);
}

/* The Box-Muller transform turns each pair of uniform numbers into a pair of normal ones. */
static value *to_normal(builder *b, value *uniform) {
  value *pairs = emit_reshape(b, uniform, LIST(-1, 2));
  value *logarithm =
      emit_unary(b, LINNET_LOG, emit_clamp(b, emit_slice(b, pairs, 1, 0, 1), 1e-7, 1));
  value *radius = emit_unary(b, LINNET_SQRT, scaled(b, logarithm, -2));
  value *angle = scaled(b, emit_slice(b, pairs, 1, 1, 2), 2 * M_PI);
  value *directions[] = {emit_unary(b, LINNET_SIN, angle), emit_unary(b, LINNET_COS, angle)};
  return times(b, emit_concat(b, directions, 2, 1), radius);
}

/* (shape). The parameter says whether the numbers are normal. */
void tflite_random(operation *o) {
  builder *b = o->builder;
  value *shape = operation_sizes(o, 0);
  value *uniform = draw(o, shape);
  operation_give(o, 0, fill_shape(b, o->kind->parameter ? to_normal(b, uniform) : uniform, shape));
}

/* (logits [B, C], count) -> [B, count] classes: how many running sums each draw has reached. */
void tflite_multinomial(operation *o) {
  builder *b = o->builder;

  value *logits = operation_input(o, 0);
  value *chances = emit(b, &(recipe){&op_softmax, &(linnet_softmax){.axis = -1}, INPUTS(logits)});
  value *sums = emit(b, &(recipe){&op_cumulate, &(linnet_cumulate){.axis = -1}, INPUTS(chances)});
  value *shape = JOIN(b, emit_dim(b, logits, 0), operation_sizes(o, 1));
  value *total = emit_slice(b, sums, -1, -1, INT64_MAX);
  value *draws = times(b, fill_shape(b, draw(o, shape), shape), total);
  value *reached = emit_binary(b, LINNET_GREATER_EQUAL, emit_unsqueeze(b, draws, LIST(2)),
                               emit_unsqueeze(b, emit_slice(b, sums, -1, 0, -1), LIST(1)));
  reached = emit_cast(b, reached, LINNET_INT64);
  operation_give(o, 0, emit_reduce(b, LINNET_REDUCE_SUM, reached, LIST(2), false));
}
