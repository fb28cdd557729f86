/* Turns gathers and scatters with constant indices into slices and concatenations, which the
   runtime makes into views, and then has those cancel one another. */
#include "passes/match.h"

static const node *plain_concat(const value *v) {
  const node *n = uniform_concat(v);
  for (int i = 0; n && i < n->input_count; i++)
    if (!info_is_static(node_input(n, i)))
      return NULL;
  return n;
}

/* The lattice must not be empty. */
static value *emit_lattice(builder *b, value *x, const lattice *l) {
  int rank = x->info.rank;
  linnet_slice slice = {.start.count = rank, .end.count = rank, .step.count = rank};
  for (int axis = 0; axis < rank; axis++) {
    slice.start.items[axis] = l->start[axis];
    slice.end.items[axis] = l->start[axis] + (l->count[axis] - 1) * l->step[axis] + 1;
    slice.step.items[axis] = l->step[axis];
  }
  return emit(b, &(recipe){&op_slice, &slice, INPUTS(x)});
}

static value *merge_slices(builder *b, node *n) {
  lattice outer, inner;
  if (!read_lattice(n, &outer))
    return NULL;
  if (info_same_shape(node_input(n, 0), node_output(n, 0)))
    return node_value(n, 0);
  const node *first = made_by(node_value(n, 0), &op_slice);
  if (!first || !read_lattice(first, &inner))
    return NULL;
  for (int axis = 0; axis < node_output(n, 0)->rank; axis++) {
    outer.start[axis] = inner.start[axis] + outer.start[axis] * inner.step[axis];
    outer.step[axis] *= inner.step[axis];
  }
  return emit_lattice(b, node_value(first, 0), &outer);
}

/* The share of a lattice that falls on `size` cells from `offset` on, counted from there. */
static lattice lattice_within(lattice l, int axis, int64_t offset, int64_t size) {
  int64_t first = ceil_div(max_i64(offset - l.start[axis], 0), l.step[axis]);
  int64_t end = ceil_div(max_i64(offset + size - l.start[axis], 0), l.step[axis]);
  l.start[axis] += first * l.step[axis] - offset;
  l.count[axis] = min_i64(end, l.count[axis]) - first;
  return l;
}

/* Slicing the parts instead pays if one part holds it all, if nothing else needs the whole, or if
   the result only goes into another concatenation along that axis. */
static value *slice_the_parts(builder *b, node *n) {
  const node *concat = plain_concat(node_value(n, 0));
  lattice l, shares[MOST_OPERANDS];
  if (!concat || !read_lattice(n, &l))
    return NULL;
  value *parts[MOST_OPERANDS];
  int axis = concat_axis(concat), count = 0;
  int64_t offset = 0;
  for (int i = 0; i < concat->input_count; i++) {
    parts[count] = node_value(concat, i);
    shares[count] = lattice_within(l, axis, offset, node_input(concat, i)->dims[axis]);
    count += shares[count].count[axis] > 0;
    offset += node_input(concat, i)->dims[axis];
  }
  const node *user = value_only_user(n->outputs[0]);
  bool is_rejoined =
      user && !user->is_stale && plain_concat(user->outputs[0]) && concat_axis(user) == axis;
  if (count > 1 && !unshared(node_value(n, 0)) && !is_rejoined)
    return NULL;
  for (int i = 0; i < count; i++)
    parts[i] = emit_lattice(b, parts[i], &shares[i]);
  return emit_concat(b, parts, count, axis);
}

/* Takes in the parts of inner concatenations, and leaves out empty ones. */
static value *flatten_concat(builder *b, node *n) {
  if (!plain_concat(n->outputs[0]) || info_elements(node_output(n, 0)) == 0)
    return NULL;
  value *parts[2 * MOST_OPERANDS];
  int count = 0;
  bool changes = false;
  for (int i = 0; i < n->input_count; i++) {
    value *part = node_value(n, i);
    const node *inner = plain_concat(unshared(part));
    bool opens = inner && concat_axis(inner) == concat_axis(n) &&
                 count + inner->input_count <= MOST_OPERANDS;
    bool stays = !opens && info_elements(&part->info) > 0;
    for (int k = 0; opens && k < inner->input_count; k++)
      parts[count++] = node_value(inner, k);
    if (stays)
      parts[count++] = part;
    changes |= !stays;
  }
  return changes ? emit_concat(b, parts, count, concat_axis(n)) : NULL;
}

static value *crop_as_slice(builder *b, node *n) {
  const linnet_pad *pad = n->descriptor;
  value *x = node_value(n, 0);
  if (!info_is_static(&x->info) || info_elements(node_output(n, 0)) <= 0 || is_per_axis(x) ||
      !info_same_type(&x->info, node_output(n, 0)))
    return NULL;
  lattice l;
  for (int axis = 0; axis < x->info.rank; axis++) {
    if (pad->before[axis] > 0 || pad->after[axis] > 0)
      return NULL;
    l.start[axis] = -pad->before[axis];
    l.step[axis] = 1;
    l.count[axis] = node_output(n, 0)->dims[axis];
  }
  return emit_lattice(b, x, &l);
}

/* An item of constant indices into an axis of this size; negative if it is out of range. */
static int64_t index_at(const value *indices, int64_t item, int64_t size) {
  int64_t index = element_get_integer(indices->info.dtype, value_data(indices), item);
  return index < 0 ? index + size : index < size ? index : -1;
}

static bool has_constant_indices(const node *n) {
  const value *x = node_value(n, 0);
  return info_is_static(&x->info) && info_elements(&x->info) > 0 && !is_per_axis(x) &&
         info_same_type(&x->info, node_output(n, 0)) && info_elements(node_input(n, 1)) > 0 &&
         value_data(node_value(n, 1));
}

/* Indices that rise evenly. */
static value *gather_as_slice(builder *b, node *n) {
  const linnet_gather *gather = n->descriptor;
  value *x = node_value(n, 0), *indices = node_value(n, 1);
  if (gather->indexing != LINNET_INDEX_SLICES || gather->batch_dims != 0 ||
      !has_constant_indices(n))
    return NULL;
  int64_t size = x->info.dims[axis_index(gather->axis, x->info.rank)];
  int64_t count = info_elements(&indices->info), first = index_at(indices, 0, size);
  if (first < 0 || index_at(indices, count - 1, size) < 0 ||
      (count > 1 && index_at(indices, 1, size) <= first))
    return NULL;
  int64_t step = count > 1 ? index_at(indices, 1, size) - first : 1, last = first;
  for (int64_t i = 1; i < count; i++) {
    last += step;
    if (index_at(indices, i, size) != last)
      return NULL;
  }
  linnet_slice slice = {LIST(gather->axis), LIST(first), LIST(last + 1), LIST(step)};
  value *picked = emit(b, &(recipe){&op_slice, &slice, INPUTS(x)});
  return emit_reshape(b, picked, static_dims(node_output(n, 0)));
}

/* Whether tuples of indices list every cell of a box, in row-major order. */
static bool read_box(const value *indices, const tensor_info *x, range *box) {
  int depth = (int)indices->info.dims[indices->info.rank - 1];
  int64_t tuples = info_elements(&indices->info) / depth, cells = 1;
  for (int axis = 0; axis < depth; axis++) {
    box[axis] = (range){index_at(indices, axis, x->dims[axis]),
                        index_at(indices, (tuples - 1) * depth + axis, x->dims[axis]) + 1};
    if (box[axis].begin < 0 || box[axis].end <= box[axis].begin)
      return false;
    cells *= range_size(box[axis]);
  }
  for (int64_t tuple = 0; tuple < tuples && cells == tuples; tuple++) {
    int64_t rest = tuple;
    for (int axis = depth - 1; axis >= 0; rest /= range_size(box[axis--]))
      if (index_at(indices, tuple * depth + axis, x->dims[axis]) !=
          box[axis].begin + rest % range_size(box[axis]))
        return false;
  }
  return cells == tuples;
}

/* PyTorch exports x[:, a:b] = y as a scatter with a tuple for each element. */
static value *scatter_as_concat(builder *b, node *n) {
  const linnet_scatter *scatter = n->descriptor;
  value *x = node_value(n, 0), *indices = node_value(n, 1), *updates = node_value(n, 2);
  range box[MAX_RANK];
  if (scatter->indexing != LINNET_INDEX_TUPLES || scatter->combine || !has_constant_indices(n) ||
      !info_same_type(&updates->info, &x->info) || !info_is_static(&updates->info) ||
      !read_box(indices, &x->info, box))
    return NULL;
  int cut = -1;
  for (int axis = 0; axis < indices->info.dims[indices->info.rank - 1]; axis++)
    if (range_size(box[axis]) < x->info.dims[axis]) {
      if (cut >= 0)
        return NULL;
      cut = axis;
    }
  linnet_list shape = static_dims(&x->info);
  if (cut < 0)
    return emit_reshape(b, updates, shape);
  shape.items[cut] = range_size(box[cut]);
  value *head = emit_slice(b, x, cut, 0, box[cut].begin);
  value *middle = emit_reshape(b, updates, shape);
  value *tail = emit_slice(b, x, cut, box[cut].end, x->info.dims[cut]);
  return emit_concat(b, (value *[]){head, middle, tail}, 3, cut);
}

const rule slice_rules[] = {
    {&op_slice, merge_slices},
    {&op_slice, slice_the_parts},
    {&op_concat, flatten_concat},
    {&op_pad, crop_as_slice},
    {&op_gather, gather_as_slice},
    {&op_scatter, scatter_as_concat},
    {0},
};
