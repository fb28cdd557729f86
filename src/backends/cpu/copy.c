/* Steps that move elements of any type to places that the shapes alone decide. */
#include "backends/cpu/copy.h"

#include <string.h>

#include "backends/cpu/elementwise/sweep.h"
#include "backends/cpu/gather.h"
#include "backends/cpu/products/convolution.h"
#include "ops/shape.h"

typedef struct copy_state {
  const cpu_isa *isa;
  const node *node;
  cut cut;
  int axis;    /* of a concat */
  tensor view; /* the part of a step's view that can be known beforehand */
  int64_t offset, dense_strides[MAX_RANK]; /* the view is that of an input with these strides */
} copy_state;

/* Whether elements can go from each input to the output as they are. */
static bool keeps_type(const node *n) {
  for (int i = 0; i < n->input_count; i++)
    if (!info_same_type(node_input(n, i), node_output(n, 0)))
      return false;
  return true;
}

static linnet_status add_copy_step(compiler *c, step s, copy_state state,
                                   const tensor_info *shape) {
  state.isa = cpu_kernels(c);
  s.state = arena_copy(c->arena, &state, sizeof state);
  if (!s.state)
    return budget_exhausted(c->arena->budget, c->err);
  s.rows = state.cut.rows;
  s.row_grain = cut_grain(&state.cut, shape);
  s.needs = state.cut.by_image_rows ? s.needs : NULL;
  return compiler_add_step(c, &s);
}

/* Views that keep the order of the elements: the dense output is seen in the input's shape. */

static linnet_status reshape_run(const step *s, const tile *t) {
  const copy_state *state = s->state;
  tensor to = state->view;
  to.data = t->outputs->data;
  copy_rows(state->isa, &to.info, &to, t->inputs, &state->cut, t->rows);
  return LINNET_OK;
}

static linnet_status reshape_compile(compiler *c, node *n) {
  const tensor_info *x = node_input(n, 0);
  step s = {"copy", .run = reshape_run, READS({node_value(n, 0), LAYOUT_ANY}),
            WRITES({n->outputs[0], LAYOUT_DENSE}), .only_copies = true};
  return add_copy_step(
      c, s, (copy_state){.cut = cut_choose(x, x->rank), .view = tensor_dense(x, NULL)}, x);
}

/* Other views, which exist for any strides */

/* Sets the strides of `out`, which has the output's shape, and returns its offset. */
static int64_t take_view(const node *n, const tensor *in, tensor *out) {
  int64_t offset = 0;
  n->op->view(n, in, out, &offset);
  return offset;
}

static linnet_status view_run(const step *s, const tile *t) {
  const copy_state *state = s->state;
  tensor from = state->view;
  bool is_dense = !memcmp(t->inputs->strides, state->dense_strides, sizeof state->dense_strides);
  int64_t offset = is_dense ? state->offset : take_view(state->node, t->inputs, &from);
  from.data = tensor_at(t->inputs, offset);
  copy_rows(state->isa, &from.info, t->outputs, &from, &state->cut, t->rows);
  return LINNET_OK;
}

/* Whether each image row of the output comes from the same row of the input. */
static bool keeps_rows(const tensor *in, const tensor *out, int64_t offset) {
  const tensor_info *x = &in->info, *y = &out->info;
  return x->rank == 4 && y->rank == 4 && x->dims[0] == y->dims[0] && x->dims[1] == y->dims[1] &&
         offset < in->strides[1] && out->strides[1] == in->strides[1] &&
         (x->dims[0] == 1 || out->strides[0] == in->strides[0]);
}

static linnet_status view_compile(compiler *c, node *n) {
  const tensor_info *y = node_output(n, 0);
  tensor dense = tensor_dense(node_input(n, 0), NULL);
  copy_state state = {.node = n, .cut = cut_choose(y, y->rank), .view.info = *y};
  memcpy(state.dense_strides, dense.strides, sizeof dense.strides);
  state.offset = take_view(n, &dense, &state.view);
  step s = {n->op == &op_transpose ? "transpose" : "copy",
            .run = view_run,
            READS({node_value(n, 0), LAYOUT_ANY}),
            WRITES({n->outputs[0], LAYOUT_LINES}),
            .needs = keeps_rows(&dense, &state.view, state.offset) ? needs_same_rows : NULL,
            .only_copies = true};
  return add_copy_step(c, s, state, y);
}

static linnet_status broadcast_compile(compiler *c, node *n) {
  return repeats_indices(c, n) ? compile_repeated_indices(c, n) : view_compile(c, n);
}

/* A transpose that stands for no node */

static linnet_status transpose_run(const step *s, const tile *t) {
  const copy_state *state = s->state;
  tensor from = state->view;
  from.data = t->inputs->data;
  copy_rows(state->isa, &from.info, t->outputs, &from, &state->cut, t->rows);
  return LINNET_OK;
}

linnet_status add_transpose_step(compiler *c, value *input, value *output, const int *order) {
  const tensor_info *y = &output->info;
  tensor dense = tensor_dense(&input->info, NULL);
  copy_state state = {.cut = cut_choose(y, y->rank), .view.info = *y};
  for (int axis = 0; axis < y->rank; axis++)
    state.view.strides[axis] = dense.strides[order[axis]];
  step s = {"transpose", .run = transpose_run, READS({input}), WRITES({output, LAYOUT_LINES})};
  return add_copy_step(c, s, state, y);
}

/* Concat. Its rows lie before its axis, so that they are every input's rows too. */

static linnet_status concat_run(const step *s, const tile *t) {
  const copy_state *state = s->state;
  tensor place = *t->outputs;
  for (const tensor *part = t->inputs; part < t->inputs + s->input_count; part++) {
    int64_t size = part->info.dims[state->axis];
    /* In a chain, `data` need not be an address that a tensor holds, so two may agree by chance. */
    bool is_in_place =
        part->data == place.data && (!s->needs || part->strides[1] == place.strides[1]);
    if (size > 0 && !is_in_place)
      copy_rows(state->isa, &part->info, &place, part, &state->cut, t->rows);
    place.data = tensor_at(&place, size * place.strides[state->axis]);
  }
  return LINNET_OK;
}

static linnet_status concat_compile(compiler *c, node *n) {
  bool is_compiled;
  TRY(convolution_compile_concat(c, n, &is_compiled));
  if (is_compiled)
    return LINNET_OK;
  const tensor_info *y = node_output(n, 0);
  int axis = axis_index(((const linnet_axis *)n->descriptor)->axis, y->rank);
  step s = {"concat",
            .run = concat_run,
            .input_count = n->input_count,
            WRITES({n->outputs[0], LAYOUT_LINES}),
            .needs = needs_same_rows,
            .only_copies = true};
  TRY_NEW(s.inputs, c->arena, n->input_count, c->err);
  for (int i = 0; i < n->input_count; i++)
    s.inputs[i] = (operand){node_value(n, i), LAYOUT_ANY};
  return add_copy_step(c, s, (copy_state){.cut = cut_choose(y, axis), .axis = axis}, y);
}

/* Tile is a broadcast: each axis is split in two, the repeats and the input's own. */

/* False if that takes too many axes. */
static bool tiled_view(const node *n, const tensor *x, tensor *view) {
  *view = (tensor){.info.dtype = x->info.dtype, .data = x->data};
  for (int half = 0; half < 2 * x->info.rank; half++) {
    int64_t own = x->info.dims[half / 2];
    int64_t size = half % 2 ? own : node_output(n, 0)->dims[half / 2] / own;
    if (size == 1)
      continue;
    if (view->info.rank == MAX_RANK)
      return false;
    view->strides[view->info.rank] = half % 2 ? x->strides[half / 2] : 0;
    view->info.dims[view->info.rank++] = size;
  }
  return true;
}

static bool tile_accepts(const node *n) {
  tensor view;
  return info_same_type(node_input(n, 0), node_output(n, 0)) &&
         tiled_view(n, &(tensor){.info = *node_input(n, 0)}, &view);
}

static linnet_status tile_run(const step *s, const tile *t) {
  const copy_state *state = s->state;
  tensor from;
  tiled_view(state->node, t->inputs, &from);
  tensor to = tensor_dense(&from.info, t->outputs->data);
  copy_rows(state->isa, &to.info, &to, &from, &state->cut, t->rows);
  return LINNET_OK;
}

static linnet_status tile_compile(compiler *c, node *n) {
  tensor view;
  tiled_view(n, &(tensor){.info = *node_input(n, 0)}, &view);
  step s = {"tile", .run = tile_run, READS({node_value(n, 0), LAYOUT_ANY}),
            WRITES({n->outputs[0], LAYOUT_DENSE})};
  copy_state state = {.node = n, .cut = cut_choose(&view.info, view.info.rank)};
  return add_copy_step(c, s, state, &view.info);
}

const cpu_rule copy_rules[] = {
    {&op_reshape, NULL, reshape_compile},     {&op_squeeze, NULL, reshape_compile},
    {&op_unsqueeze, NULL, reshape_compile},   {&op_reinterpret, NULL, reshape_compile},
    {&op_transpose, NULL, view_compile},      {&op_slice, NULL, view_compile},
    {&op_broadcast, NULL, broadcast_compile}, {&op_concat, keeps_type, concat_compile},
    {&op_tile, tile_accepts, tile_compile},   {0},
};
