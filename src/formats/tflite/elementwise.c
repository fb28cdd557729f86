/* Operators that work element by element, and conversions between types. */
#include <math.h>

#include "formats/tflite/lowerings.h"
#include "graph/element.h"

static void give_unary(operation *o, linnet_unary unary) {
  operation_emit(o, (recipe){&op_unary, &unary, INPUTS(operation_input(o, 0))});
}

void tflite_unary(operation *o) { give_unary(o, (linnet_unary){o->kind->parameter}); }
void tflite_relu(operation *o) { give_unary(o, tflite_activation(o, o->kind->parameter)); }
void tflite_relu_0_to_1(operation *o) { give_unary(o, (linnet_unary){LINNET_CLAMP, 0, 1}); }
void tflite_elu(operation *o) { give_unary(o, (linnet_unary){LINNET_ELU, 1}); }

void tflite_leaky_relu(operation *o) {
  enum { ALPHA };
  give_unary(o, (linnet_unary){LINNET_LEAKY_RELU, option_real(o, ALPHA)});
}

void tflite_gelu(operation *o) {
  enum { APPROXIMATE };
  give_unary(o, (linnet_unary){option_flag(o, APPROXIMATE) ? LINNET_GELU_TANH : LINNET_GELU});
}

void tflite_binary(operation *o) {
  linnet_binary binary = {o->kind->parameter};
  operation_emit(
      o, (recipe){&op_binary, &binary, INPUTS(operation_input(o, 0), operation_input(o, 1))});
}

/* A shift by less than 0 or by the whole width is clamped. */
void tflite_right_shift(operation *o) {
  builder *b = o->builder;
  value *x = operation_input(o, 0);
  value *bits = emit_clamp(b, operation_input(o, 1), 0, dtype_bits(x->info.dtype) - 1);
  operation_give(o, 0, emit_binary(b, LINNET_SHIFT_RIGHT, x, bits));
}

void tflite_add_n(operation *o) {
  value *sum = operation_input(o, 0);
  for (int i = 1; i < o->input_count; i++)
    sum = plus(o->builder, sum, operation_input(o, i));
  operation_give(o, 0, sum);
}

void tflite_select_broadcast(operation *o) {
  value *condition = operation_input(o, 0);
  operation_give(o, 0,
                 emit_select(o->builder, condition, operation_input(o, 1), operation_input(o, 2)));
}

/* The older SELECT lines a vector of conditions up with the first axis, not the last. */
void tflite_select(operation *o) {
  value *condition = operation_input(o, 0);
  if (operation_rank(o, condition) == 1) {
    for (int axis = 1; axis < operation_rank(o, operation_input(o, 1)); axis++)
      condition = emit_unsqueeze(o->builder, condition, LIST(axis));
    o->inputs[0].value = condition;
  }
  tflite_select_broadcast(o);
}

void tflite_bucketize(operation *o) {
  enum { BOUNDARIES };
  builder *b = o->builder;
  value *boundaries = option_vector(o, BOUNDARIES, LINNET_FLOAT32);
  value *x = operation_input(o, 0);
  if (!boundaries)
    boundaries = REJECT(o, "it has no boundaries");
  linnet_dtype dtype = x->info.dtype == LINNET_FLOAT64 ? LINNET_FLOAT64 : LINNET_FLOAT32;
  value *counts = emit(b, &(recipe){&op_bisect, NULL, INPUTS(emit_cast(b, x, dtype), boundaries)});
  operation_give(o, 0, emit_cast(b, counts, LINNET_INT32));
}

/* Conversions. Every result is brought to its declared type, which is all that most of them do. */

void tflite_convert(operation *o) { operation_give(o, 0, operation_input(o, 0)); }

void tflite_cast(operation *o) {
  builder *b = o->builder;
  linnet_dtype dtype = operation_type(o)->dtype;
  operation_give(o, 0, emit_cast(b, tflite_stored(b, operation_input(o, 0)), dtype));
  if (o->outputs[0].is_complex)
    o->outputs[0].imaginary = emit_cast(b, tflite_imaginary(o, 0), dtype);
}

static linnet_dtype unsigned_like(linnet_dtype dtype) {
  static const linnet_dtype of_size[] = {
      [1] = LINNET_UINT8, [2] = LINNET_UINT16, [4] = LINNET_UINT32, [8] = LINNET_UINT64};
  return of_size[linnet_dtype_size(dtype)];
}

/* A narrower type adds a last axis for the pieces, lowest first, and a wider one removes it. */
void tflite_bitcast(operation *o) {
  builder *b = o->builder;
  value *x = operation_input(o, 0);
  const tensor_info *type = operation_type(o);
  int64_t from_bits = 8 * (int64_t)linnet_dtype_size(x->info.dtype);
  int64_t to_bits = 8 * (int64_t)linnet_dtype_size(type->dtype);
  if (type->dtype == LINNET_BOOL)
    REFUSE(o, "it cannot give bool");
  if (from_bits != to_bits) {
    int64_t piece_bits = min_i64(from_bits, to_bits);
    value *shifts = emit_iota(b, emit_integer(b, max_i64(from_bits, to_bits) / piece_bits));
    shifts = scaled(b, shifts, (double)piece_bits);
    shifts = emit_cast(b, shifts, LINNET_UINT64);
    x = emit_reinterpret(b, x, &(tensor_info){.dtype = unsigned_like(x->info.dtype)});
    x = emit_cast(b, x, LINNET_UINT64);
    if (from_bits > to_bits)
      x = emit_binary(b, LINNET_SHIFT_RIGHT, emit_unsqueeze(b, x, LIST(-1)), shifts);
    else
      x = emit_reduce(b, LINNET_REDUCE_SUM, emit_binary(b, LINNET_SHIFT_LEFT, x, shifts), LIST(-1),
                      false);
    x = emit_cast(b, x, unsigned_like(type->dtype));
  }
  operation_give(o, 0, emit_reinterpret(b, x, type));
}

/* Rounds to a grid from about `min` to about `max`, shifted so that zero lies on it. */
void tflite_fake_quant(operation *o) {
  enum { MIN, MAX, BITS, NARROW_RANGE, MOST_BITS = 16 };
  builder *b = o->builder;
  int64_t bits = option_positive(o, BITS, 0);
  float low = (float)option_real(o, MIN);
  float high = (float)option_real(o, MAX);
  if (bits > MOST_BITS || !(low < high)) {
    REJECT(o, "it needs a rising range and at most %d bits", MOST_BITS);
    return;
  }
  float steps = (float)((1 << bits) - 1 - option_flag(o, NARROW_RANGE));
  float step = (high - low) / steps;
  float zero = fminf(fmaxf(roundf(-low / step), 0), steps);
  low = -zero * step;
  value *x = emit_clamp(b, operation_input(o, 0), low, (steps - zero) * step);
  x = scaled(b, shifted(b, x, -low), 1 / step);
  x = emit_unary(b, LINNET_FLOOR, shifted(b, x, 0.5));
  operation_give(o, 0, shifted(b, scaled(b, x, step), low));
}
