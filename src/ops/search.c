/* Top k, nonzero, bisect and unique: operators that say where certain values are. */
#include "ops/heap.h"
#include "ops/walk.h"

static heap heap_of(const uint64_t *keys, int64_t *indices, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    indices[i] = i;
  return heap_arranged((heap){keys, indices, count});
}

static linnet_status indices_type(const node *n, tensor_info *out, linnet_error *err) {
  (void)err;
  for (int i = 0; i < n->output_count; i++)
    type_set(&out[i], LINNET_INT64);
  return LINNET_OK;
}

/* Top k */

static const field top_k_fields[] = {
    FIELD(linnet_top_k, k, FIELD_INT),
    FIELD(linnet_top_k, axis, FIELD_INT),
    FIELD(linnet_top_k, smallest, FIELD_BOOL),
};

static int top_k_axis(const node *n) {
  return axis_index(((const linnet_top_k *)n->descriptor)->axis, node_input(n, 0)->rank);
}

static linnet_status top_k_type(const node *n, tensor_info *out, linnet_error *err) {
  if (n->output_count > 1)
    type_set(&out[1], LINNET_INT64);
  return computed_type(n, out, err);
}

static void top_k_resize(const node *n, int64_t k, tensor_info *out) {
  for (int i = 0; i < n->output_count; i++) {
    shape_copy(&out[i], node_input(n, 0));
    out[i].dims[top_k_axis(n)] = k;
  }
}

static linnet_status top_k_shape(const node *n, tensor_info *out, linnet_error *err) {
  const linnet_top_k *top = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  TRY(axis_check(n, top->axis, x->rank, err));
  int64_t size = x->dims[top_k_axis(n)];
  if (top->k < 0 || (size >= 0 && top->k > size))
    return node_error(err, n, "cannot take %" PRId64 " elements from axis %d of %s", top->k,
                      top_k_axis(n), info_phrase(x).chars);
  top_k_resize(n, top->k, out);
  return LINNET_OK;
}

static void top_k_partial_shape(const node *n, tensor_info *out) {
  const linnet_top_k *top = n->descriptor;
  if (!node_binding(n, "axis") &&
      axis_check(n, top->axis, node_input(n, 0)->rank, NULL) == LINNET_OK)
    top_k_resize(n, LINNET_DYNAMIC, out);
}

static size_t top_k_scratch_size(const node *n) {
  return scratch_bytes(2 * node_input(n, 0)->dims[top_k_axis(n)]);
}

static linnet_status top_k_eval(const evaluation *e) {
  const linnet_top_k *top = e->node->descriptor;
  int axis = top_k_axis(e->node);
  grouping g = grouping_of(&e->inputs[0].info, 1U << axis);
  void *scratch = e->scratch;
  uint64_t *keys = scratch_take(&scratch, g.size);
  for (int64_t group = 0; group < g.count; group++) {
    line x = group_line(&g, group, &e->inputs[0], axis);
    line y = group_line(&g, group, &e->outputs[0], axis);
    line_read_keys(x, g.size, keys);
    for (int64_t i = 0; !top->smallest && i < g.size; i++)
      keys[i] = ~keys[i];
    heap h = heap_of(keys, scratch, g.size);
    for (int64_t i = 0; i < top->k; i++, y.first += y.step) {
      int64_t index = heap_pop(&h);
      line_convert(line_from(x.tensor, x.first + index * x.step), y, 1);
      optional_output_set(e, 1, y.first, index);
    }
  }
  return LINNET_OK;
}

const op op_top_k = {
    .name = "top_k",
    .fields = FIELDS(linnet_top_k, top_k_fields),
    .required_inputs = 1,
    .extra_outputs = 1,
    .type = top_k_type,
    .shape = top_k_shape,
    .partial_shape = top_k_partial_shape,
    .scratch_size = top_k_scratch_size,
    .eval = top_k_eval,
};

/* Nonzero */

static void nonzero_partial_shape(const node *n, tensor_info *out) {
  const tensor_info *x = node_input(n, 0);
  shape_copy(out, SHAPE(info_elements(x), x->rank));
  if (n->output_count > 1)
    out[1].rank = 0;
}

static linnet_status nonzero_shape(const node *n, tensor_info *out, linnet_error *err) {
  (void)err;
  nonzero_partial_shape(n, out);
  return LINNET_OK;
}

/* Each position is written in the next free row, and kept if it counts: that takes no branch. */
static linnet_status nonzero_eval(const evaluation *e) {
  const tensor *x = &e->inputs[0];
  int rank = x->info.rank, last = rank - 1;
  int64_t elements = info_elements(&x->info), width = rank > 0 ? x->info.dims[last] : 1;
  int64_t *rows = e->outputs->data, position[MAX_RANK] = {0}, count = 0;
  for (int64_t start = 0; start < elements; start += PIECE) {
    double xs[PIECE];
    int64_t length = min_i64(PIECE, elements - start), column = start % width;
    line_read(line_from(x, start), length, xs);
    for (int64_t i = 0; i < length; i++) {
      for (int axis = 0; axis < rank; axis++)
        rows[count * rank + axis] = axis == last ? column : position[axis];
      count += xs[i] != 0;
      if (++column < width)
        continue;
      column = 0;
      for (int axis = last - 1; axis >= 0 && ++position[axis] == x->info.dims[axis]; axis--)
        position[axis] = 0;
    }
  }
  for (int64_t i = count * rank; i < elements * rank; i++)
    rows[i] = 0;
  optional_output_set(e, 1, 0, count);
  return LINNET_OK;
}

const op op_nonzero = {
    .name = "nonzero",
    .required_inputs = 1,
    .extra_outputs = 1,
    .type = indices_type,
    .shape = nonzero_shape,
    .partial_shape = nonzero_partial_shape,
    .eval = nonzero_eval,
};

/* Bisect */

static linnet_status bisect_shape(const node *n, tensor_info *out, linnet_error *err) {
  if (node_input(n, 1)->rank != 1)
    return node_error(err, n, "can search only a vector, not %s",
                      info_phrase(node_input(n, 1)).chars);
  shape_copy(out, node_input(n, 0));
  return LINNET_OK;
}

static size_t bisect_scratch_size(const node *n) {
  return scratch_bytes(node_input(n, 1)->dims[0]);
}

/* A piece is searched side by side, a halving at a time, so that nothing waits or branches. */
static linnet_status bisect_eval(const evaluation *e) {
  int64_t size = e->inputs[1].info.dims[0], elements = info_elements(&e->inputs->info);
  double *sorted = e->scratch, xs[PIECE];
  line_read(line_from(&e->inputs[1], 0), size, sorted);
  for (int64_t start = 0; start < elements; start += PIECE) {
    int64_t length = min_i64(PIECE, elements - start),
            *counts = (int64_t *)e->outputs->data + start;
    line_read(line_from(e->inputs, start), length, xs);
    for (int64_t i = 0; i < length; i++)
      counts[i] = 0;
    for (int64_t choices = size + 1; choices > 1; choices -= choices / 2)
      for (int64_t i = 0; i < length; i++)
        counts[i] += choices / 2 * !(xs[i] < sorted[counts[i] + choices / 2 - 1]);
  }
  return LINNET_OK;
}

const op op_bisect = {
    .name = "bisect",
    .required_inputs = 2,
    .type = indices_type,
    .shape = bisect_shape,
    .scratch_size = bisect_scratch_size,
    .eval = bisect_eval,
};

/* Unique */

static const field unique_fields[] = {FIELD(linnet_unique, sorted, FIELD_BOOL)};

enum { FIRST, INVERSE, OCCURRENCES, UNIQUE_COUNT };

static void unique_partial_shape(const node *n, tensor_info *out) {
  const tensor_info *x = node_input(n, 0);
  for (int i = 0; i < n->output_count; i++) {
    out[i].rank = i == UNIQUE_COUNT ? 0 : 1;
    out[i].dims[0] = x->rank > 0 ? x->dims[0] : LINNET_DYNAMIC;
  }
}

static linnet_status unique_shape(const node *n, tensor_info *out, linnet_error *err) {
  unique_partial_shape(n, out);
  return axis_check(n, 0, node_input(n, 0)->rank, err);
}

static size_t unique_scratch_size(const node *n) {
  const tensor_info *x = node_input(n, 0);
  return scratch_bytes(info_elements(x) + 5 * x->dims[0]);
}

/* A stable radix sort, from the last byte of a row's keys to the first. A byte that all rows share
   takes no pass. Gives whichever of the two lists has the order in the end. */
static const int64_t *sorted_rows(const uint64_t *keys, int64_t rows, int64_t width, int64_t *order,
                                  int64_t *spare) {
  for (int64_t row = 0; row < rows; row++)
    order[row] = row;
  for (int64_t column = width - 1; column >= 0; column--) {
    uint64_t varying = 0;
    for (int64_t row = 0; row < rows; row++)
      varying |= keys[row * width + column] ^ keys[column];
    for (int shift = 0; shift < 64; shift += 8) {
      if (!(uint8_t)(varying >> shift))
        continue;
      int64_t starts[UINT8_MAX + 2] = {0}, *from = order;
      for (int64_t row = 0; row < rows; row++)
        starts[(uint8_t)(keys[row * width + column] >> shift) + 1]++;
      for (int digit = 0; digit < UINT8_MAX; digit++)
        starts[digit + 1] += starts[digit];
      for (int64_t i = 0; i < rows; i++)
        spare[starts[(uint8_t)(keys[from[i] * width + column] >> shift)]++] = from[i];
      order = spare;
      spare = from;
    }
  }
  return order;
}

static bool are_equal(const uint64_t *a, const uint64_t *b, int64_t width) {
  while (width > 0 && a[width - 1] == b[width - 1])
    width--;
  return width == 0;
}

static linnet_status unique_eval(const evaluation *e) {
  const linnet_unique *unique = e->node->descriptor;
  const tensor *x = &e->inputs[0];
  int64_t rows = x->info.dims[0];
  /* With no rows, no memory limit bounds their width. */
  int64_t width = rows > 0 ? info_product(&x->info, 1, x->info.rank) : 0;
  void *scratch = e->scratch;
  uint64_t *keys = scratch_take(&scratch, rows * width);
  int64_t *spare = scratch_take(&scratch, rows);
  int64_t *leaders = scratch_take(&scratch, rows); /* the first row that equals each */
  int64_t *sizes = scratch_take(&scratch, rows);   /* these two are for leaders alone */
  int64_t *numbers = scratch_take(&scratch, rows);
  line_read_keys(line_from(x, 0), rows * width, keys);
  const int64_t *order = sorted_rows(keys, rows, width, spare, scratch);
  for (int64_t i = 0, leader = 0; i < rows; i++) {
    int64_t row = order[i];
    if (i == 0 || !are_equal(keys + row * width, keys + leader * width, width))
      sizes[leader = row] = 0;
    leaders[row] = leader;
    sizes[leader]++;
  }
  outputs_clear(e);
  int64_t count = 0;
  for (int64_t i = 0; i < rows; i++) {
    int64_t row = unique->sorted ? order[i] : i;
    if (leaders[row] == row) {
      optional_output_set(e, FIRST, count, row);
      optional_output_set(e, OCCURRENCES, count, sizes[row]);
      numbers[row] = count++;
    }
    if (optional_output(e, INVERSE))
      ((int64_t *)e->outputs[INVERSE].data)[row] = numbers[leaders[row]];
  }
  optional_output_set(e, UNIQUE_COUNT, 0, count);
  return LINNET_OK;
}

const op op_unique = {
    .name = "unique",
    .fields = FIELDS(linnet_unique, unique_fields),
    .required_inputs = 1,
    .extra_outputs = 3,
    .type = indices_type,
    .shape = unique_shape,
    .partial_shape = unique_partial_shape,
    .scratch_size = unique_scratch_size,
    .eval = unique_eval,
};
