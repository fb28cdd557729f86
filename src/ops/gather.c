/* Gather reads the places that indices pick, and scatter writes to the same places. */
#include "ops/gather.h"

#include "ops/functions.h"
#include "ops/walk.h"

static CHOICE_NAMES(indexing_name, [LINNET_INDEX_SLICES] = "slices",
                    [LINNET_INDEX_ELEMENTS] = "elements", [LINNET_INDEX_TUPLES] = "tuples");

static const field gather_fields[] = {
    FIELD_ENUM(linnet_gather, indexing, indexing_name),
    FIELD(linnet_gather, axis, FIELD_INT),
    FIELD(linnet_gather, batch_dims, FIELD_INT),
};

static const field scatter_fields[] = {
    FIELD_ENUM(linnet_scatter, indexing, indexing_name),
    FIELD(linnet_scatter, axis, FIELD_INT),
    FIELD(linnet_scatter, combine, FIELD_BOOL),
    FIELD_ENUM(linnet_scatter, function, binary_function_name),
};

enum { DATA, INDICES, UPDATES };

linnet_gather gather_picking(const node *n) {
  const linnet_scatter *scatter = n->descriptor;
  linnet_gather p = n->op == &op_gather ? *(const linnet_gather *)n->descriptor
                                        : (linnet_gather){scatter->indexing, scatter->axis};
  if (p.axis < 0 && p.axis >= -node_input(n, DATA)->rank)
    p.axis += node_input(n, DATA)->rank;
  if (p.batch_dims < 0)
    p.batch_dims += node_input(n, INDICES)->rank;
  return p;
}

static linnet_status indices_mismatch(const node *n, linnet_error *err) {
  return node_error(
      err, n, "the indices %s cannot pick %s of %s", info_phrase(node_input(n, INDICES)).chars,
      indexing_name(gather_picking(n).indexing), info_phrase(node_input(n, DATA)).chars);
}

linnet_status gather_index_error(const node *n, int64_t index, int axis, linnet_error *err) {
  return node_error(err, n, "the index %" PRId64 " is out of range for axis %d, which has %" PRId64,
                    index, axis, node_input(n, DATA)->dims[axis]);
}

static linnet_status elements_shape(const node *n, int picked, tensor_info *out,
                                    linnet_error *err) {
  const tensor_info *x = node_input(n, DATA);
  shape_copy(out, node_input(n, INDICES));
  bool fits = out->rank == x->rank;
  for (int axis = 0; fits && axis < x->rank; axis++)
    fits = axis == picked || x->dims[axis] < 0 || out->dims[axis] <= x->dims[axis];
  return fits ? LINNET_OK : indices_mismatch(n, err);
}

static linnet_status picked_shape(const node *n, tensor_info *out, linnet_error *err) {
  const tensor_info *x = node_input(n, DATA);
  const tensor_info *indices = node_input(n, INDICES);
  linnet_gather p = gather_picking(n);
  bool tuples = p.indexing == LINNET_INDEX_TUPLES;
  if (!tuples)
    TRY(axis_check(n, p.axis, x->rank, err));
  if (p.indexing == LINNET_INDEX_ELEMENTS)
    return elements_shape(n, (int)p.axis, out, err);
  int index_axes = indices->rank - tuples;
  if (p.batch_dims < 0 || p.batch_dims > min_i64(index_axes, tuples ? x->rank : p.axis))
    return indices_mismatch(n, err);
  int batch = (int)p.batch_dims;
  for (int axis = 0; axis < batch; axis++)
    if (!dims_agree(x->dims[axis], indices->dims[axis]))
      return indices_mismatch(n, err);
  int first = tuples ? batch : (int)p.axis;
  int64_t consumed = tuples ? indices->dims[index_axes] : 1;
  if (first + consumed > x->rank)
    return indices_mismatch(n, err);
  out->rank = LINNET_DYNAMIC;
  if (consumed < 0)
    return LINNET_OK;
  TRY(rank_check(n, x->rank - consumed + index_axes - batch, err));
  out->rank = 0;
  shape_append(out, x, 0, first);
  shape_append(out, indices, batch, index_axes);
  shape_append(out, x, first + (int)consumed, x->rank);
  return LINNET_OK;
}

/* The picked tensor is `count` runs of `length` elements, each of which is contiguous in x. */
typedef struct picker {
  const evaluation *e;
  linnet_gather picking;
  int first_axis, consumed; /* the axes of x that one index or tuple stands for */
  int64_t count, length;
  int64_t picks_per_batch, leads_per_batch; /* a lead is a position in the axes before those */
} picker;

static picker picker_of(const evaluation *e, const tensor_info *picked) {
  const tensor_info *x = &e->inputs[DATA].info;
  const tensor_info *indices = &e->inputs[INDICES].info;
  picker p = {e, gather_picking(e->node), .consumed = 1, .length = 1};
  bool tuples = p.picking.indexing == LINNET_INDEX_TUPLES;
  p.first_axis = (int)(tuples ? p.picking.batch_dims : p.picking.axis);
  if (p.picking.indexing != LINNET_INDEX_ELEMENTS) {
    int batch = (int)p.picking.batch_dims;
    p.consumed = tuples ? (int)indices->dims[indices->rank - 1] : 1;
    p.length = info_product(x, p.first_axis + p.consumed, x->rank);
    p.picks_per_batch = info_product(indices, batch, indices->rank - tuples);
    p.leads_per_batch = info_product(x, batch, p.first_axis);
  }
  p.count = info_elements(picked) / p.length;
  return p;
}

/* Where a run starts in x. */
static linnet_status picker_locate(const picker *p, int64_t run, int64_t *offset) {
  const tensor *x = &p->e->inputs[DATA];
  const tensor *indices = &p->e->inputs[INDICES];
  int64_t pick = run;
  *offset = 0;
  if (p->picking.indexing == LINNET_INDEX_ELEMENTS) {
    for (int axis = x->info.rank - 1; axis >= 0; run /= indices->info.dims[axis--])
      if (axis != p->first_axis)
        *offset += run % indices->info.dims[axis] * x->strides[axis];
  } else {
    int64_t lead = run / p->picks_per_batch;
    pick = lead / p->leads_per_batch * p->picks_per_batch + run % p->picks_per_batch;
    *offset = p->first_axis > 0 ? lead * x->strides[p->first_axis - 1] : 0;
  }
  for (int i = 0; i < p->consumed; i++) {
    int axis = p->first_axis + i;
    int64_t size = x->info.dims[axis];
    int64_t index = line_integer(line_from(indices, pick * p->consumed), i);
    if (index < (indices->info.dtype == LINNET_UINT64 ? 0 : -size) || index >= size)
      return gather_index_error(p->e->node, index, axis, p->e->err);
    *offset += (index < 0 ? index + size : index) * x->strides[axis];
  }
  return LINNET_OK;
}

static linnet_status gather_type(const node *n, tensor_info *out, linnet_error *err) {
  TRY(type_expect_integer(n, INDICES, "indices", err));
  return computed_type(n, out, err);
}

static linnet_status gather_eval(const evaluation *e) {
  picker p = picker_of(e, &e->outputs[0].info);
  for (int64_t run = 0; run < p.count; run++) {
    int64_t offset;
    TRY(picker_locate(&p, run, &offset));
    line_convert(line_from(&e->inputs[DATA], offset), line_from(e->outputs, run * p.length),
                 p.length);
  }
  return LINNET_OK;
}

const op op_gather = {
    .name = "gather",
    .fields = FIELDS(linnet_gather, gather_fields),
    .required_inputs = 2,
    .converts = true,
    .type = gather_type,
    .shape = picked_shape,
    .eval = gather_eval,
};

static linnet_status scatter_type(const node *n, tensor_info *out, linnet_error *err) {
  const linnet_scatter *scatter = n->descriptor;
  function_domain unfit = info_is_exact(node_input(n, DATA)) ? DOMAIN_REAL : DOMAIN_BITWISE;
  if (scatter->combine && binary_domain(scatter->function) == unfit)
    return node_error(err, n, "%s cannot combine %s", binary_function_name(scatter->function),
                      linnet_dtype_name(out->dtype));
  TRY(type_expect_alike(n, DATA, UPDATES, err));
  return gather_type(n, out, err);
}

static linnet_status scatter_shape(const node *n, tensor_info *out, linnet_error *err) {
  tensor_info picked = {0};
  TRY(picked_shape(n, &picked, err));
  shape_copy(out, node_input(n, DATA));
  return picked.rank < 0 ? LINNET_OK : shape_expect(n, UPDATES, "updates", &picked, err);
}

static void combine(linnet_binary_function function, line update, line place) {
  linnet_dtype dtype = place.tensor->info.dtype;
  if (info_is_exact(&place.tensor->info)) {
    int64_t old = line_integer(place, 0);
    line_set_integer(place, 0, binary_integer(function, old, dtype, line_integer(update, 0), dtype),
                     dtype);
    return;
  }
  double reals[2];
  line_read(place, 1, &reals[0]);
  line_read(update, 1, &reals[1]);
  binary_reals(function, &reals[0], &reals[1], 1);
  line_write(place, 1, reals);
}

static linnet_status scatter_eval(const evaluation *e) {
  const linnet_scatter *scatter = e->node->descriptor;
  const tensor *updates = &e->inputs[UPDATES];
  const tensor *y = &e->outputs[0];
  line_convert(line_from(&e->inputs[DATA], 0), line_from(y, 0), info_elements(&y->info));
  picker p = picker_of(e, &updates->info);
  for (int64_t run = 0; run < p.count; run++) {
    int64_t offset;
    TRY(picker_locate(&p, run, &offset));
    if (!scatter->combine)
      line_convert(line_from(updates, run * p.length), line_from(y, offset), p.length);
    for (int64_t i = 0; scatter->combine && i < p.length; i++)
      combine(scatter->function, line_from(updates, run * p.length + i), line_from(y, offset + i));
  }
  return LINNET_OK;
}

const op op_scatter = {
    .name = "scatter",
    .fields = FIELDS(linnet_scatter, scatter_fields),
    .required_inputs = 3,
    .type = scatter_type,
    .shape = scatter_shape,
    .partial_shape = partial_same_shape,
    .eval = scatter_eval,
};
