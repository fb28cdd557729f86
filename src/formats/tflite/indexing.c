/* Operators that read or write at positions that a tensor gives. */
#include "formats/tflite/lowerings.h"
#include "graph/element.h"

/* Positions along one axis of a tensor of this rank, in a shape that broadcasts against it. */
static value *along_axis(builder *b, value *positions, int axis, int rank) {
  linnet_list shape = {.count = rank};
  for (int i = 0; i < rank; i++)
    shape.items[i] = i == axis ? -1 : 1;
  return emit_reshape(b, positions, shape);
}

/* A vector with an item for each row of `rows`, in a shape that broadcasts against it. */
static value *for_each_row(operation *o, value *vector, const value *rows) {
  return along_axis(o->builder, vector, 0, operation_rank(o, rows));
}

static value *positions_of(builder *b, value *x, int64_t axis) {
  return emit_iota(b, emit_dim(b, x, axis));
}

/* Gathering */

void tflite_gather(operation *o) {
  enum { AXIS, BATCH_DIMS };
  value *indices = tflite_stored(o->builder, operation_input(o, 1));
  linnet_gather gather = {.axis = option_integer(o, AXIS),
                          .batch_dims = option_integer(o, BATCH_DIMS)};
  if (gather.batch_dims < 0)
    gather.batch_dims += operation_rank(o, indices);
  operation_give(
      o, 0,
      emit(o->builder, &(recipe){&op_gather, &gather, INPUTS(operation_input(o, 0), indices)}));
}

void tflite_gather_nd(operation *o) {
  linnet_gather gather = {.indexing = LINNET_INDEX_TUPLES};
  value *indices = tflite_stored(o->builder, operation_input(o, 1));
  operation_give(
      o, 0,
      emit(o->builder, &(recipe){&op_gather, &gather, INPUTS(operation_input(o, 0), indices)}));
}

/* (ids, table). Only the rows that are picked get dequantized, each by its own scale if it has
   one. */
void tflite_embedding_lookup(operation *o) {
  builder *b = o->builder;
  value *ids = operation_sizes(o, 0);
  value *table = tflite_weights(o, 1, &(value){.info = *operation_type(o)});
  const linnet_quantization *q = &table->info.quantization;
  bool is_hybrid = dtype_is_float(operation_type(o)->dtype) && info_is_quantized(&table->info);
  if (is_hybrid && q->count == 0) {
    operation_give(o, 0, emit_gather(b, table, ids, 0));
    return;
  }
  value *rows = emit_gather(b, tflite_stored(b, table), ids, 0);
  if (is_hybrid) {
    if (q->axis != 0 || q->zero_points)
      REFUSE(o, "its table must have one scale for each row, and no zero points");
    value *scales = emit_constant(b, &(tensor_info){LINNET_FLOAT32, 1, {q->count}}, q->scales);
    rows = times(b, emit_cast(b, rows, LINNET_FLOAT32),
                 for_each_row(o, emit_gather(b, scales, ids, 0), rows));
  }
  operation_give(o, 0, rows);
}

/* (wanted keys, ascending keys, rows) -> rows, whether each was found. A missing row is zero. */
void tflite_hashtable_lookup(operation *o) {
  builder *b = o->builder;
  value *wanted = operation_input(o, 0), *keys = operation_input(o, 1);
  value *counts = emit(b, &(recipe){&op_bisect, NULL, INPUTS(wanted, keys)});
  value *places = emit_binary_scalar(b, LINNET_MAXIMUM, shifted(b, counts, -1), 0);
  value *found = emit_binary(b, LINNET_EQUAL, wanted, emit_gather(b, keys, places, 0));
  value *rows = emit_gather(b, tflite_stored(b, operation_input(o, 2)), places, 0);
  operation_give(
      o, 0,
      emit_select(b, for_each_row(o, found, rows), rows, emit_scalar(b, rows->info.dtype, 0)));
  operation_give(o, 1, emit_cast(b, found, LINNET_UINT8));
}

/* (x, lengths) */
void tflite_reverse_sequence(operation *o) {
  enum { SEQUENCE_AXIS, BATCH_AXIS };
  builder *b = o->builder;
  value *x = operation_input(o, 0);
  int rank = operation_rank(o, x);
  int axis = (int)option_integer(o, SEQUENCE_AXIS);
  value *lengths = along_axis(b, operation_sizes(o, 1), (int)option_integer(o, BATCH_AXIS), rank);
  value *steps = along_axis(b, positions_of(b, x, axis), axis, rank);
  value *mirrored = minus(b, shifted(b, lengths, -1), steps);
  value *sources = emit_select(b, emit_binary(b, LINNET_LESS, steps, lengths), mirrored, steps);
  linnet_gather gather = {LINNET_INDEX_ELEMENTS, axis};
  operation_emit(
      o, (recipe){&op_gather, &gather, INPUTS(x, emit_broadcast_to(b, sources, emit_shape(b, x)))});
}

/* Diagonals */

static value *is_diagonal(builder *b, value *rows, value *columns) {
  return emit_binary(b, LINNET_EQUAL, emit_unsqueeze(b, rows, LIST(1)), columns);
}

value *tflite_diagonal_matrix(builder *b, value *diagonal) {
  value *positions = positions_of(b, diagonal, -1);
  value *column = emit_unsqueeze(b, tflite_stored(b, diagonal), LIST(-1));
  value *zero = emit_scalar(b, column->info.dtype, 0);
  return emit_select(b, is_diagonal(b, positions, positions), column, zero);
}

void tflite_matrix_diag(operation *o) {
  operation_give(o, 0, tflite_diagonal_matrix(o->builder, operation_input(o, 0)));
}

void tflite_matrix_set_diag(operation *o) {
  builder *b = o->builder;
  value *x = operation_input(o, 0);
  value *diagonal = operation_input(o, 1);
  value *rows = positions_of(b, x, -2);
  /* A tall matrix has rows that the diagonal does not reach; any item will do for them. */
  value *items =
      emit_gather(b, diagonal, emit_binary(b, LINNET_MODULO, rows, emit_dim(b, diagonal, -1)), -1);
  operation_give(o, 0,
                 emit_select(b, is_diagonal(b, rows, positions_of(b, x, -1)),
                             emit_unsqueeze(b, items, LIST(-1)), x));
}

/* Scattering */

static value *scatter(builder *b, linnet_scatter how, value *x, value *indices, value *updates) {
  return emit(b, &(recipe){&op_scatter, &how, INPUTS(x, indices, updates)});
}

/* (indices, updates, shape). Updates to one place add up. */
void tflite_scatter_nd(operation *o) {
  builder *b = o->builder;
  value *updates = tflite_stored(b, operation_input(o, 1));
  value *zeros =
      emit_broadcast_to(b, emit_scalar(b, updates->info.dtype, 0), operation_sizes(o, 2));
  linnet_scatter how = {LINNET_INDEX_TUPLES, .combine = true,
                        .function = updates->info.dtype == LINNET_BOOL ? LINNET_OR : LINNET_ADD};
  operation_give(o, 0, scatter(b, how, zeros, operation_input(o, 0), updates));
}

/* (indices, shape, values or one for all, the value elsewhere) */
void tflite_sparse_to_dense(operation *o) {
  builder *b = o->builder;
  value *shape = operation_sizes(o, 1);
  value *indices =
      emit_reshape_to(b, operation_sizes(o, 0), JOIN(b, emit_integer(b, -1), emit_shape(b, shape)));
  value *values = emit_broadcast_to(b, operation_input(o, 2), emit_dim(b, indices, 0));
  value *background = emit_broadcast_to(b, operation_scalar(o, 3), shape);
  operation_give(o, 0,
                 scatter(b, (linnet_scatter){LINNET_INDEX_TUPLES}, background, indices, values));
}

/* (x, update, start), where the start is moved so that the update fits. Scattering to flat
   positions keeps every shape independent of it, so a cache that fills step by step needs one
   plan. */
void tflite_dynamic_update_slice(operation *o) {
  builder *b = o->builder;
  value *x = operation_input(o, 0);
  value *update = operation_input(o, 1);
  value *room = minus(b, emit_shape(b, x), emit_shape(b, update));
  value *start = emit_binary(b, LINNET_MINIMUM, operation_sizes(o, 2), room);
  start = emit_binary_scalar(b, LINNET_MAXIMUM, start, 0);
  value *positions = emit_scalar(b, LINNET_INT64, 0);
  for (int axis = 0; axis < operation_rank(o, x); axis++) {
    value *outer = times(b, emit_unsqueeze(b, positions, LIST(-1)), emit_dim(b, x, axis));
    value *inner = plus(b, positions_of(b, update, axis), emit_slice(b, start, 0, axis, axis + 1));
    positions = plus(b, outer, inner);
  }
  value *flat = scatter(b, (linnet_scatter){0}, emit_reshape(b, x, LIST(-1)), positions, update);
  operation_give(o, 0, emit_reshape_to(b, flat, emit_shape(b, x)));
}

/* Segments */

static double neutral_value(linnet_binary_function function, linnet_dtype dtype) {
  if (function == LINNET_MAXIMUM)
    return dtype_lowest(dtype);
  return function == LINNET_MINIMUM ? dtype_highest(dtype) : function == LINNET_MULTIPLY;
}

/* Combines the slices of x that have the same id. Negative ids go to a spare first segment. */
static value *combine_segments(operation *o, linnet_binary_function function, value *x, value *ids,
                               value *count) {
  builder *b = o->builder;
  value *shape = JOIN(b, shifted(b, count, 1), emit_dims(b, x, operation_rank(o, ids), MAX_RANK));
  value *neutral = emit_scalar(b, x->info.dtype, neutral_value(function, x->info.dtype));
  ids = emit_binary_scalar(b, LINNET_MAXIMUM, shifted(b, ids, 1), 0);
  linnet_scatter how = {.combine = true, .function = function};
  return emit_slice(b, scatter(b, how, emit_broadcast_to(b, neutral, shape), ids, x), 0, 1,
                    INT64_MAX);
}

void tflite_unsorted_segments(operation *o) {
  operation_give(o, 0,
                 combine_segments(o, o->kind->parameter, operation_input(o, 0),
                                  operation_input(o, 1), operation_sizes(o, 2)));
}

void tflite_segment_sum(operation *o) {
  builder *b = o->builder;
  value *ids = operation_sizes(o, 1);
  value *last = emit_reduce(b, LINNET_REDUCE_MAX, JOIN(b, emit_integer(b, -1), ids), LIST(0), true);
  value *count = shifted(b, last, 1);
  operation_give(o, 0, combine_segments(o, LINNET_ADD, operation_input(o, 0), ids, count));
}

/* The row-major position of each row of `indices` in a tensor of `shape`, leaving out its last
 * axis. */
static value *bag_numbers(operation *o, value *indices, value *shape) {
  builder *b = o->builder;
  linnet_cumulate products = {.product = true, .exclusive = true, .reverse = true};
  value *strides = emit(b, &(recipe){&op_cumulate, &products, INPUTS(shape)});
  value *leading = emit_cast(b, emit_slice(b, indices, 1, 0, -1), LINNET_INT64);
  return emit_reduce(b, LINNET_REDUCE_SUM, times(b, leading, strides), LIST(1), false);
}

/* Sums weighted rows of a table into bags, and may divide each by its weights' sum or norm. */
void tflite_embedding_lookup_sparse(operation *o) {
  enum { IDS, INDICES, SHAPE, WEIGHTS, TABLE };
  enum { COMBINER };
  enum { SUM, MEAN, ROOT_OF_SQUARES, COMBINER_COUNT };
  builder *b = o->builder;
  int combiner = option_choice(o, COMBINER, COMBINER_COUNT);
  value *table = operation_input(o, TABLE);
  value *shape = emit_slice(b, operation_sizes(o, SHAPE), 0, 0, -1);
  value *count = emit_reduce(b, LINNET_REDUCE_PRODUCT, shape, LIST(0), true);
  value *bags = bag_numbers(o, operation_input(o, INDICES), shape);
  value *weights = for_each_row(o, operation_input(o, WEIGHTS), table);
  value *rows = times(b, emit_gather(b, table, operation_sizes(o, IDS), 0), weights);
  value *sums = combine_segments(o, LINNET_ADD, rows, bags, count);
  if (combiner != SUM) {
    bool squared = combiner == ROOT_OF_SQUARES;
    value *totals = combine_segments(
        o, LINNET_ADD, squared ? emit_unary(b, LINNET_SQUARE, weights) : weights, bags, count);
    value *divided = over(b, sums, squared ? emit_unary(b, LINNET_SQRT, totals) : totals);
    sums = emit_select(b, emit_binary_scalar(b, LINNET_EQUAL, totals, 0), sums, divided);
  }
  operation_give(o, 0, emit_reshape_to(b, sums, JOIN(b, shape, emit_dims(b, table, 1, MAX_RANK))));
}
