/* The questions that rules ask about values. Each accepts NULL, and then finds nothing, so that a
   pattern reads as a chain of calls with one check at its end. */
#ifndef LINNET_PASSES_MATCH_H
#define LINNET_PASSES_MATCH_H

#include "ops/shape.h"
#include "passes/rewrite.h"

/* Types and shapes */

/* Float32 or float64: the types in which rounding is no part of a model's meaning. */
bool is_real(const value *v);
bool is_per_axis(const value *v);

static inline int64_t channels_of(const value *v) { return v->info.dims[v->info.rank - 1]; }

/* Whether the shapes are certain to be equal, which dynamic ones never are. */
bool same_static_shape(const value *a, const value *b);

/* Whether broadcasting `operand` against `x` is certain to give x's own shape. */
bool broadcasts_into(const value *operand, const value *x);

/* Whether a value is a constant with one number, or one for each index of x's last axis. */
bool is_channel_constant(const value *v, const value *x);

/* The axis of `to` that is the same as one of `from`, across a reshape; negative if there is
   none. */
int place_of_axis(const tensor_info *from, int axis, const tensor_info *to);

linnet_list static_dims(const tensor_info *info);
linnet_list list_of_axes(unsigned mask);

/* Producers */

/* A node with more is never matched, which keeps the cost of each rule bounded. */
enum { MOST_OPERANDS = 64 };

static inline value *operand_of(const node *n, int index) {
  return n ? node_value(n, index) : NULL;
}

/* The value, if at most one node reads it, so that it dies when that one is rewritten. */
value *unshared(value *v);

/* The node that made a value, if it is of this operator, with one output and checked
   fields. */
node *made_by(const value *v, const op *o);

/* The operand of the unary function that made a real value. */
value *argument_of(const value *v, linnet_unary_function function);

node *made_by_binary(const value *v, linnet_binary_function function);

/* The quantized tensor that a float32 value was cast from. */
value *dequantized_from(const value *v);

/* The float32 convolution, transposed one or product that made a value with one reader. */
const node *weighted_producer(value *v);

/* The concatenation that made a value, if it converts nothing. */
const node *uniform_concat(const value *v);
int concat_axis(const node *concat);

/* Whether a convolution, of real numbers and static shapes, reads just each output's own pixel. */
bool is_float_pointwise(const node *n);

/* Whether a node computes each element from the same place in its operands, after broadcasting. */
bool is_elementwise(const node *n);

/* Whether a node gives its operand's elements in their order, under another shape. */
bool is_reshaping(const node *n);

/* The cells that a slice takes along each axis. */
typedef struct lattice {
  int64_t start[MAX_RANK], step[MAX_RANK], count[MAX_RANK];
} lattice;

/* False unless the slice is static, runs forwards and takes something. */
bool read_lattice(const node *slice, lattice *l);

/* Arithmetic with constants */

/* Whether two constants are the same but for rounding to float32. */
bool nearly(double a, double b);

/* For a binary node, the number on one side, if it is a scalar that leaves the other's rank
   alone. */
bool scalar_operand(const node *n, int side, double *number);

/* A real value as scale * x + offset. */
typedef struct affine {
  value *x;
  double scale, offset;
} affine;

/* Undoes one operation with a finite scalar. Where there is none, x is the value itself. */
affine affine_step(value *v);

/* Undoes several, for as long as they have no other reader. */
affine affine_chain(value *v);

value *emit_scaled(builder *b, value *x, double scale);

/* The bounds of the clamp or relu that made a value, and its operand. */
value *clamped_from(const value *v, double *low, double *high);

#endif
