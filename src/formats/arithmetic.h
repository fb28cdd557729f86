/* Arithmetic on values, under names that let a lowering read like its formula. */
#ifndef LINNET_FORMATS_ARITHMETIC_H
#define LINNET_FORMATS_ARITHMETIC_H

#include <math.h>

#include "ops/emit.h"

static inline value *plus(builder *b, value *x, value *y) {
  return emit_binary(b, LINNET_ADD, x, y);
}
static inline value *minus(builder *b, value *x, value *y) {
  return emit_binary(b, LINNET_SUBTRACT, x, y);
}
static inline value *times(builder *b, value *x, value *y) {
  return emit_binary(b, LINNET_MULTIPLY, x, y);
}
static inline value *over(builder *b, value *x, value *y) {
  return emit_binary(b, LINNET_DIVIDE, x, y);
}

/* These add no node for a NULL addend, an offset of 0 or a factor of 1. */
static inline value *plus_optional(builder *b, value *x, value *addend) {
  return addend ? plus(b, x, addend) : x;
}
static inline value *shifted(builder *b, value *x, double offset) {
  return offset == 0 ? x : emit_binary_scalar(b, LINNET_ADD, x, offset);
}
static inline value *scaled(builder *b, value *x, double factor) {
  return factor == 1 ? x : emit_binary_scalar(b, LINNET_MULTIPLY, x, factor);
}

/* The softmax of attention's scores, with zeros for a row that is wholly masked. */
static inline value *attention_shares(builder *b, value *scores, bool is_masked) {
  value *shares = emit(b, &(recipe){&op_softmax, &(linnet_softmax){.axis = -1}, INPUTS(scores)});
  if (!is_masked)
    return shares;
  value *greatest = emit_reduce(b, LINNET_REDUCE_MAX, scores, LIST(-1), true);
  return emit_select(b, emit_binary_scalar(b, LINNET_EQUAL, greatest, -INFINITY),
                     emit_scalar(b, scores->info.dtype, 0), shares);
}

#endif
