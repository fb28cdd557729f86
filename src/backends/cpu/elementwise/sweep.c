/* Strides are known only when a step runs, so axes are merged then, at a few cycles for each. */
#include "backends/cpu/elementwise/sweep.h"

#include <string.h>

enum {
  ENOUGH_ROWS = 16,   /* to share among threads */
  SMALL_IMAGE = 1024, /* elements; a batch of smaller ones is not cut by image rows */
  GRAIN_ELEMENTS = 64,
  SHORT_AXIS = 8,
  SMALL_PLANE = 32, /* elements; a smaller one is not worth transposing by itself */
};

cut cut_choose(const tensor_info *shape, int axis_limit) {
  const int64_t *dims = shape->dims;
  if (shape->rank == 4 && axis_limit >= 2 && dims[0] * dims[1] >= 4 &&
      (dims[0] == 1 || info_product(shape, 1, 4) >= SMALL_IMAGE))
    return (cut){.axis = 1, .images = dims[0], .rows = dims[0] * dims[1], .by_image_rows = true};
  cut best = {.axis = -1, .images = 1, .rows = 1};
  for (int axis = 0; axis < axis_limit && best.rows < ENOUGH_ROWS; axis++) {
    bool splits_lines = axis == shape->rank - 1 && best.rows > 1;
    if (dims[axis] > best.rows && !splits_lines)
      best = (cut){.axis = axis, .images = 1, .rows = dims[axis]};
  }
  return best;
}

int64_t cut_grain(const cut *c, const tensor_info *shape) {
  return ceil_div(GRAIN_ELEMENTS, max_i64(info_product(shape, c->axis + 1, shape->rank), 1));
}

range broadcast_needs(const tensor_info *shape, const tensor_info *input, range rows) {
  if (input->dims[0] == shape->dims[0] && input->dims[1] == shape->dims[1])
    return rows;
  return (range){0, input->dims[0] * input->dims[1]};
}

/* Merged axes, the innermost first, with their steps in bytes. */
typedef struct axes {
  int count;
  int64_t sizes[MAX_RANK];
  ptrdiff_t steps[MAX_RANK][MAX_SWEPT];
} axes;

/* Lists the axes of a box within the shape, and sets the planes' addresses to its corner. */
static void merge_axes(const sweep *s, const range *box, axes *a, planes *p) {
  int rank = s->shape->rank;
  ptrdiff_t sizes[MAX_SWEPT];
  for (int k = 0; k < s->count; k++) {
    sizes[k] = (ptrdiff_t)linnet_dtype_size(s->tensors[k]->info.dtype);
    p->of[k] = (plane){.data = s->tensors[k]->data, .column_step = sizes[k]};
  }
  a->count = 0;
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (s->shape->dims[axis] == 1)
      continue;
    int last = a->count - 1;
    bool continues = last >= 0;
    for (int k = 0; k < s->count; k++) {
      ptrdiff_t bytes = broadcast_stride(s->tensors[k], rank, axis) * sizes[k];
      p->of[k].data += box[axis].begin * bytes;
      a->steps[a->count][k] = bytes;
      continues = continues && bytes == a->steps[last][k] * a->sizes[last];
    }
    if (continues)
      a->sizes[last] *= range_size(box[axis]);
    else if (range_size(box[axis]) > 1)
      a->sizes[a->count++] = range_size(box[axis]);
  }
}

/* Rows go along the axis on which a transposed input is dense, or else along one that is long. */
static int choose_row_axis(const axes *a, ptrdiff_t input_size) {
  int best = 1;
  for (int axis = 1; axis < a->count; axis++) {
    if (a->steps[axis][1] == input_size && a->steps[0][1] > input_size &&
        a->sizes[0] * a->sizes[axis] >= SMALL_PLANE)
      return axis;
    if (a->sizes[best] < SHORT_AXIS && a->sizes[axis] > a->sizes[best])
      best = axis;
  }
  return best;
}

/* Moves on to the next plane, as an odometer does. */
static bool advance(const axes *a, int64_t *position, planes *p, int count) {
  for (int axis = 1; axis < a->count; axis++) {
    bool wraps = ++position[axis] == a->sizes[axis];
    for (int k = 0; k < count; k++)
      p->of[k].data += a->steps[axis][k] * (wraps ? 1 - a->sizes[axis] : 1);
    if (!wraps)
      return true;
    position[axis] = 0;
  }
  return false;
}

static void sweep_box(const sweep *s, const range *box) {
  axes a;
  planes p;
  merge_axes(s, box, &a, &p);
  p.rows = p.columns = 1;
  if (a.count >= 2) {
    int row_axis = choose_row_axis(&a, p.of[1].column_step);
    for (int k = 0; k < s->count; k++)
      p.of[k].row_step = a.steps[row_axis][k];
    p.rows = (size_t)a.sizes[row_axis];
    a.sizes[row_axis] = 1;
  }
  if (a.count >= 1) {
    for (int k = 0; k < s->count; k++)
      p.of[k].column_step = a.steps[0][k];
    p.columns = (size_t)a.sizes[0];
  }
  int64_t position[MAX_RANK] = {0};
  do
    s->visit(s->context, &p);
  while (a.count > 2 && advance(&a, position, &p, s->count));
}

void sweep_rows(const sweep *s, const cut *c, range rows) {
  range box[MAX_RANK];
  for (int axis = 0; axis < s->shape->rank; axis++)
    box[axis] = (range){0, s->shape->dims[axis]};
  if (range_size(rows) == c->rows) {
    sweep_box(s, box);
  } else if (c->images == 1) {
    box[c->axis] = rows;
    sweep_box(s, box);
  } else {
    int64_t height = s->shape->dims[1];
    for (int64_t image = rows.begin / height; image * height < rows.end; image++) {
      int64_t top = image * height;
      box[0] = (range){image, image + 1};
      box[1] = (range){max_i64(rows.begin - top, 0), min_i64(rows.end - top, height)};
      sweep_box(s, box);
    }
  }
}

typedef struct sweep_state {
  sweep sweep; /* without its tensors */
  cut cut;
} sweep_state;

static linnet_status sweep_run(const step *s, const tile *t) {
  const sweep_state *state = s->state;
  const tensor *tensors[MAX_SWEPT] = {t->outputs};
  for (int k = 0; k < s->input_count; k++)
    tensors[1 + k] = &t->inputs[k];
  sweep w = state->sweep;
  w.tensors = tensors;
  sweep_rows(&w, &state->cut, t->rows);
  return LINNET_OK;
}

linnet_status add_sweep_step(compiler *c, const sweep_step *d) {
  const tensor_info *shape = &d->output->info;
  sweep_state *state;
  TRY_NEW(state, c->arena, 1, c->err);
  *state = (sweep_state){{shape, NULL, 1 + d->input_count, d->visit, d->context},
                         cut_choose(shape, shape->rank)};
  operand operands[MAX_SWEPT - 1];
  for (int k = 0; k < d->input_count; k++)
    operands[k] = (operand){d->inputs[k], LAYOUT_LINES};
  return compiler_add_step(c, &(step){d->kernel, state, sweep_run, .input_count = d->input_count,
                                      .inputs = operands, WRITES({d->output, LAYOUT_LINES}),
                                      .rows = state->cut.rows,
                                      .row_grain = cut_grain(&state->cut, shape),
                                      .needs = state->cut.by_image_rows ? needs_same_rows : NULL,
                                      .seconds = d->seconds * (double)info_elements(shape)});
}

typedef struct copier {
  const move_kernels *kernels;
  size_t size;
} copier;

static void copy_plane(const void *context, const planes *p) {
  const copier *c = context;
  c->kernels->copy(&p->of[0], &p->of[1], p->rows, p->columns, c->size);
}

/* The shape's elements, if they are one dense run in both tensors; otherwise 0. */
static int64_t common_run(const tensor_info *shape, const tensor *a, const tensor *b) {
  int64_t run = 1;
  for (int axis = shape->rank - 1; axis >= 0; run *= shape->dims[axis--])
    if (shape->dims[axis] != 1 && (broadcast_stride(a, shape->rank, axis) != run ||
                                   broadcast_stride(b, shape->rank, axis) != run))
      return 0;
  return run;
}

void copy_rows(const cpu_isa *isa, const tensor_info *shape, const tensor *to, const tensor *from,
               const cut *c, range rows) {
  copier context = {isa->move, linnet_dtype_size(to->info.dtype)};
  /* Streaming models make many such copies, so small that a sweep would take most of the time. */
  int64_t run = range_size(rows) == c->rows ? common_run(shape, to, from) : 0;
  if (run > 0)
    memcpy(to->data, from->data, (size_t)run * context.size);
  else
    sweep_rows(&(sweep){shape, (const tensor *[]){to, from}, 2, copy_plane, &context}, c, rows);
}
