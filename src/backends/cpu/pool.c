/* Pooling over one to three spatial axes. A row is a line of output pixels. */
#include "backends/cpu/kernels/pool.h"

#include "backends/cpu/integer/pooling.h"
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/lines.h"
#include "backends/cpu/products/patch.h"

/* Neighbouring output cells whose windows have the same taps on the input. */
typedef struct span {
  int64_t first_output, outputs;
  int64_t first_cell, taps;
  int64_t divisor; /* this axis's factor of it */
} span;

typedef struct pool_state {
  pool_function *kernel;
  window window;
  int64_t channels;
  bool locates;
  bool is_separable; /* columns are pooled first, into the scratch line */
  bool thins;        /* see pool_and_thin */
  const move_kernels *move;
  const span *spans[LINNET_MAX_SPATIAL]; /* one for each output cell, but merged along the width */
  int64_t width_spans;
  ptrdiff_t size; /* of an element */
  quantized_pooling quantized;
} pool_state;

static span span_at(const linnet_pool *pool, const window_axis *a, int64_t output) {
  range taps = window_taps_within(a, output, (range){0, a->input});
  range counted = taps;
  if (pool->count_padding)
    counted = window_taps_within(a, output, (range){-a->before, a->input + a->after});
  return (span){output, 1, window_cell(a, output, taps.begin), range_size(taps),
                pool->function == LINNET_POOL_AVERAGE ? range_size(counted) : 1};
}

/* Where a run of pixels with one stride lies in adjacent memory, it is one pixel of many
   channels. */
static void run_job(const pool_state *state, pool_job *job) {
  ptrdiff_t channels = (ptrdiff_t)state->channels;
  job->channels = (size_t)channels;
  if (!state->locates && job->steps.pixel == channels && job->output_step == channels) {
    job->channels *= job->pixels;
    job->pixels = 1;
  }
  state->kernel(job);
}

/* Few channels would leave most lanes idle. So this pools at a stride of 1, where the pixels make
   one long run, and then keeps those that are wanted. */
static void pool_and_thin(const pool_state *state, pool_job *job, void *room) {
  ptrdiff_t size = state->size, stride = state->window.axes[WINDOW_WIDTH].stride;
  plane to = {job->output, size, job->output_step * size},
        from = {room, size, job->steps.pixel * size};
  size_t wanted = job->pixels;
  job->pixels = (wanted - 1) * (size_t)stride + 1;
  job->steps.pixel = job->output_step = state->channels;
  job->output = room;
  run_job(state, job);
  state->move->copy(&to, &from, (size_t)state->channels, wanted, (size_t)size);
}

/* The bytes of scratch memory that one input line takes. There is room for two. */
static size_t line_bytes(const pool_state *state) {
  return (size_t)(state->window.axes[WINDOW_WIDTH].input * state->channels) * sizeof(float);
}

/* The job has the taps of the depth and the height, from the input line's first pixel on. It is
   changed in place, since copying a job takes longer than pooling a short line. */
static void pool_line(const pool_state *state, pool_job *job, ptrdiff_t pixel_step, int64_t divisor,
                      char *scratch) {
  const window_axis *width = &state->window.axes[WINDOW_WIDTH];
  const char *input = job->input;
  char *output = job->output;
  int64_t *where = job->where;
  const ptrdiff_t output_step = job->output_step, position = job->first_position;
  job->steps.taps[2] = width->dilation * pixel_step;
  for (int64_t index = 0; index < state->width_spans; index++) {
    const span *s = &state->spans[WINDOW_WIDTH][index];
    job->input = input + s->first_cell * pixel_step * state->size;
    job->steps.pixel = width->stride * pixel_step;
    job->output = output + s->first_output * output_step * state->size;
    job->output_step = output_step;
    job->taps[2] = (size_t)s->taps;
    job->pixels = (size_t)s->outputs;
    job->divisor = (double)(divisor * s->divisor);
    job->factor = 1 / (float)job->divisor;
    if (state->locates) {
      job->where = where + s->first_output * state->channels;
      job->first_position = position + s->first_cell;
    }
    if (state->thins && pixel_step == state->channels && job->pixels > 2)
      pool_and_thin(state, job, scratch + line_bytes(state));
    else
      run_job(state, job);
  }
}

static void pool_columns(const pool_state *state, pool_job *line, ptrdiff_t pixel_step,
                         void *scratch) {
  run_job(state, &(pool_job){.input = line->input,
                             .steps = {pixel_step, {0, line->steps.taps[0], line->steps.taps[1]}},
                             .taps = {1, line->taps[0], line->taps[1]},
                             .pixels = (size_t)state->window.axes[WINDOW_WIDTH].input,
                             .output = scratch,
                             .output_step = state->channels,
                             .factor = 1,
                             .quantized = line->quantized});
  line->input = scratch;
  line->taps[0] = line->taps[1] = 1;
}

static void pool_row(const pool_state *state, const tile *t, int64_t row) {
  const window_axis *depth = &state->window.axes[WINDOW_DEPTH], *height = depth + 1,
                    *width = depth + 2;
  int64_t slice = row / height->output, image = slice / depth->output;
  const span *z = &state->spans[WINDOW_DEPTH][slice % depth->output];
  const span *y = &state->spans[WINDOW_HEIGHT][row % height->output];
  int64_t position = (z->first_cell * height->input + y->first_cell) * width->input;
  ptrdiff_t pixel_step = tensor_pixel_stride(t->inputs);
  ptrdiff_t output_step = tensor_pixel_stride(t->outputs);
  pool_steps positions = {width->stride,
                          {depth->dilation * height->input * width->input,
                           height->dilation * width->input, width->dilation}};
  pool_job line = {.input = tensor_at(
                       t->inputs, (image * window_inputs(&state->window) + position) * pixel_step),
                   .steps.taps = {positions.taps[0] * pixel_step, positions.taps[1] * pixel_step},
                   .taps = {(size_t)z->taps, (size_t)y->taps},
                   .output = tensor_at(t->outputs, row * width->output * output_step),
                   .output_step = output_step,
                   .quantized = &state->quantized,
                   .first_position = position,
                   .position_steps = positions};
  if (state->locates)
    line.where = (int64_t *)t->outputs[1].data + row * width->output * state->channels;
  if (state->is_separable) {
    pool_columns(state, &line, pixel_step, t->scratch);
    pixel_step = state->channels;
  }
  pool_line(state, &line, pixel_step, z->divisor * y->divisor, t->scratch);
}

static linnet_status pool_run(const step *s, const tile *t) {
  for (int64_t row = t->rows.begin; row < t->rows.end; row++)
    pool_row(s->state, t, row);
  return LINNET_OK;
}

static range pool_needs(const step *s, int input, range rows) {
  (void)input;
  const pool_state *state = s->state;
  return conv_rows_read(&(conv_shape){.y = state->window.axes[WINDOW_HEIGHT]}, rows);
}

static bool locates(const node *n) { return n->output_count > 1 && n->outputs[1]->uses; }

/* A window that lies wholly in the padding is left to the reference. */
static bool pool_accepts(const node *n) {
  window w = window_of(n);
  double taps = 1;
  for (int axis = 0; axis < LINNET_MAX_SPATIAL; axis++)
    taps *= (double)min_i64(w.axes[axis].size, w.axes[axis].input);
  bool is_float = info_is_float32(node_input(n, 0)) && info_is_float32(node_output(n, 0));
  const linnet_pool *pool = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  bool picks_bytes = pool->function == LINNET_POOL_MAX && info_is_exact(x) &&
                     (x->dtype == LINNET_INT8 || x->dtype == LINNET_UINT8) &&
                     info_same_type(x, node_output(n, 0));
  if (!is_float && (locates(n) || !(picks_bytes || pooling_accepts(n, taps))))
    return false;
  for (const window_axis *a = w.axes; a < w.axes + LINNET_MAX_SPATIAL; a++) {
    if (span_at(pool, a, 0).taps <= 0 || span_at(pool, a, a->output - 1).taps <= 0 ||
        (a->size > 1 && a->dilation > a->input))
      return false;
  }
  return !locates(n) || (pool->function == LINNET_POOL_MAX && window_inputs(&w) <= INT32_MAX);
}

static linnet_status list_spans(compiler *c, const linnet_pool *pool, pool_state *state, int axis) {
  const window_axis *a = &state->window.axes[axis];
  span *spans;
  TRY_NEW(spans, c->arena, a->output, c->err);
  int64_t count = 0;
  bool was_whole = false;
  for (int64_t output = 0; output < a->output; output++) {
    span s = span_at(pool, a, output);
    if (axis == WINDOW_WIDTH && was_whole && s.taps == a->size)
      spans[count - 1].outputs++;
    else
      spans[count++] = s;
    was_whole = s.taps == a->size;
  }
  state->spans[axis] = spans;
  state->width_spans = count;
  return LINNET_OK;
}

/* One window over the whole image is a reduction, which has longer loops and a better sum. */
static linnet_status add_global_step(compiler *c, node *n, const pool_state *state) {
  const linnet_pool *pool = n->descriptor;
  double divisor = 1;
  for (int axis = 0; axis < LINNET_MAX_SPATIAL; axis++)
    divisor *= (double)state->spans[axis]->divisor;
  line_job job = {pool->function == LINNET_POOL_MAX ? LINE_MAX : LINE_SUM,
                  .factor = (float)(1 / divisor)};
  return add_line_step(c,
                       &(line_step){"global pool", node_value(n, 0), n->outputs[0], .first_axis = 1,
                                    .end_axis = 1 + state->window.rank, .job = job});
}

static linnet_status pool_compile(compiler *c, node *n) {
  const linnet_pool *pool = n->descriptor;
  const pool_kernels *kernels = cpu_kernels(c)->pool;
  const tensor_info *y = node_output(n, 0);
  pool_state *state;
  TRY_NEW(state, c->arena, 1, c->err);
  *state = (pool_state){pool->function == LINNET_POOL_MAX ? kernels->max : kernels->sum,
                        window_of(n), y->dims[y->rank - 1], locates(n)};
  if (state->locates)
    state->kernel = kernels->locate;
  state->size = (ptrdiff_t)linnet_dtype_size(y->dtype);
  bool is_float = info_is_float32(y);
  if (!is_float)
    state->kernel =
        pooling_choose(cpu_kernels(c), n,
                       pool->function == LINNET_POOL_MAX ? POOL_RESULT_GREATEST : POOL_RESULT_SUM,
                       false, &state->quantized);
  const window *w = &state->window;
  bool is_global = is_float && !state->locates && window_outputs(w) == 1;
  double column_taps = 1;
  for (int axis = 0; axis < LINNET_MAX_SPATIAL; axis++) {
    TRY(list_spans(c, pool, state, axis));
    is_global = is_global && state->spans[axis]->taps == w->axes[axis].input;
    if (axis != WINDOW_WIDTH)
      column_taps *= (double)min_i64(w->axes[axis].size, w->axes[axis].input);
  }
  if (is_global)
    return add_global_step(c, n, state);

  const window_axis *width = &w->axes[WINDOW_WIDTH];
  double direct_taps = column_taps * (double)width->size;
  double separate_taps =
      column_taps * (double)width->input / (double)width->output + (double)width->size;
  bool rounds = !is_float && state->kernel != cpu_kernels(c)->quantized_pool->pick_bytes;
  state->is_separable = !state->locates && !rounds && 2 * separate_taps < direct_taps;
  state->move = cpu_kernels(c)->move;
  state->thins = !state->locates && width->stride > 1 &&
                 width->stride <= (int64_t)cpu_kernels(c)->elementwise->lanes / 2 / state->channels;
  step s = {"pool", state, pool_run, READS({node_value(n, 0), LAYOUT_PIXELS}),
            WRITES({n->outputs[0], LAYOUT_PIXELS}, {state->locates ? n->outputs[1] : NULL})};
  s.output_count = 1 + state->locates;
  s.rows = info_product(y, 0, y->rank - 2);
  s.needs = w->rank == 2 && !state->locates ? pool_needs : NULL;
  s.scratch_size = (state->thins ? 2 : state->is_separable) * line_bytes(state);
  s.seconds = (is_float || rounds ? 2e-11 : 5e-12) * (double)info_elements(y) *
              (state->is_separable ? separate_taps : direct_taps);
  return compiler_add_step(c, &s);
}

const cpu_rule pool_rules[] = {{&op_pool, pool_accepts, pool_compile}, {0}};
