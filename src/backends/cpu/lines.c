/* Reductions, softmax and normalization. Each sees its input as [outer, length, inner], which is
   `outer` slabs of `inner` lines. */
#include "backends/cpu/lines.h"

#include "backends/cpu/copy.h"
#include "backends/cpu/elementwise/elementwise.h"
#include "backends/cpu/kernels/move.h"
#include "backends/cpu/kernels/pool.h"
#include "ops/shape.h"

enum {
  FLIPPED_SLABS = 128, /* that are transposed at once */
  LARGEST_FLIPPED_SLAB = 256,
  INNER_GRAIN = 32,
  SHORT_WINDOW = 8,
};

typedef struct line_state {
  const cpu_isa *isa;
  line_job job;
  int64_t inner, lines_per_row;
  int64_t period; /* the lines after which a scale for each line repeats */
  bool input_has_pixels, output_has_pixels; /* the step is then the tensor's pixel stride */
  bool flips;          /* short lines are transposed, so that each takes a lane and not a vector */
  pool_function *pool; /* takes many short lines across in one call, as windows; or NULL */
} line_state;

static bool reduces(line_function function) { return function < LINE_SOFTMAX; }

/* Transposes blocks of slabs, which puts the same place of all their lines side by side. */
static void run_flipped(const line_state *state, line_job job, float *scratch, size_t result_size) {
  const ptrdiff_t unit = sizeof(float);
  plane from = {(char *)job.input, unit, job.input_step * unit};
  plane to = {job.output, job.output_step * (ptrdiff_t)result_size, unit};
  size_t slab = job.length * (size_t)state->inner;
  job.along = false;
  job.input = scratch;
  for (size_t left = job.count; left > 0;) {
    size_t slabs = left < FLIPPED_SLABS ? left : FLIPPED_SLABS;
    plane flipped = {(char *)scratch, (ptrdiff_t)slabs * unit, unit};
    job.count = slabs * (size_t)state->inner;
    job.input_step = job.output_step = (ptrdiff_t)job.count;
    job.output = reduces(job.function) ? (void *)to.data : scratch;
    state->isa->move->copy(&flipped, &from, slab, slabs, sizeof(float));
    state->isa->lines->run(&job);
    if (!reduces(job.function))
      state->isa->move->copy(&to, &(plane){flipped.data, unit, flipped.row_step}, slabs, slab,
                             sizeof(float));
    from.data += (ptrdiff_t)slabs * from.column_step;
    to.data += (ptrdiff_t)slabs * to.row_step;
    left -= slabs;
  }
}

static void run_along(const line_state *state, const line_job *job, const tile *t) {
  int64_t end = t->rows.end * state->lines_per_row;
  for (int64_t first = t->rows.begin * state->lines_per_row, count; first < end; first += count) {
    int64_t place = job->per_line ? first % state->period : 0;
    count = job->per_line ? min_i64(end - first, state->period - place) : end - first;
    line_job part = *job;
    part.count = (size_t)count;
    part.input = tensor_at(t->inputs, first * job->input_step);
    part.output = tensor_at(t->outputs, first * job->output_step);
    part.scale = job->scale ? job->scale + place : NULL;
    part.bias = job->bias ? job->bias + place : NULL;
    if (state->flips)
      run_flipped(state, part, t->scratch, linnet_dtype_size(t->outputs->info.dtype));
    else
      state->isa->lines->run(&part);
  }
}

static void run_across(const line_state *state, line_job *job, const tile *t) {
  int64_t first = t->channels.begin, length = (int64_t)job->length;
  int64_t output_length = reduces(job->function) ? 1 : length;
  job->count = (size_t)range_size(t->channels);
  job->scale = job->scale && job->per_line ? job->scale + first : job->scale;
  job->bias = job->bias && job->per_line ? job->bias + first : job->bias;
  for (int64_t outer = t->rows.begin; outer < t->rows.end; outer++) {
    job->input = tensor_at(t->inputs, outer * length * job->input_step + first);
    job->output = tensor_at(t->outputs, outer * output_length * job->output_step + first);
    state->isa->lines->run(job);
  }
}

static void run_as_windows(const line_state *state, line_job *job, const tile *t) {
  ptrdiff_t slab = (ptrdiff_t)job->length * job->input_step;
  state->pool(&(pool_job){
      .input = tensor_at(t->inputs, t->rows.begin * slab + t->channels.begin),
      .steps = {slab, {0, 0, job->input_step}},
      .taps = {1, 1, job->length},
      .pixels = (size_t)range_size(t->rows),
      .channels = (size_t)range_size(t->channels),
      .output = tensor_at(t->outputs, t->rows.begin * job->output_step + t->channels.begin),
      .output_step = job->output_step,
      .factor = job->factor});
}

static linnet_status line_run(const step *s, const tile *t) {
  const line_state *state = s->state;
  line_job job = state->job;
  if (state->input_has_pixels)
    job.input_step = tensor_pixel_stride(t->inputs);
  if (state->output_has_pixels)
    job.output_step = tensor_pixel_stride(t->outputs);
  if (s->input_count > 1) {
    job.scale = t->inputs[1].data;
    job.bias = t->inputs[2].data;
  }
  if (job.along)
    run_along(state, &job, t);
  else
    (state->pool ? run_as_windows : run_across)(state, &job, t);
  return LINNET_OK;
}

static pool_function *pool_kernel_for(const pool_kernels *kernels, line_function function) {
  return function == LINE_SUM   ? kernels->sum
         : function == LINE_MAX ? kernels->max
         : function == LINE_MIN ? kernels->min
                                : NULL;
}

/* Whether lines would leave many lanes idle, and there are enough of them to fill those. */
static bool should_flip(const line_job *job, int64_t outer, int64_t length, int64_t inner,
                        int64_t lanes) {
  if (outer < lanes || job->per_line)
    return false;
  if (inner == 1)
    return length < 2 * lanes;
  return inner < lanes && length * inner <= LARGEST_FLIPPED_SLAB && !reduces(job->function);
}

linnet_status add_line_step(compiler *c, const line_step *d) {
  const cpu_isa *isa = cpu_kernels(c);
  const tensor_info *x = &d->input->info;
  int64_t outer = info_product(x, 0, d->first_axis);
  int64_t length = info_product(x, d->first_axis, d->end_axis);
  int64_t inner = info_product(x, d->end_axis, x->rank);
  bool flips = should_flip(&d->job, outer, length, inner, (int64_t)isa->lines->lanes);
  bool along = inner == 1 || flips, is_reduction = reduces(d->job.function);
  int64_t run = along ? length * inner : inner;
  bool has_pixels = x->rank >= 2 && x->dims[x->rank - 1] == run;
  bool is_image = along && has_pixels && x->rank == 4 && !is_reduction && x->dims[1] > 1;

  line_state *state;
  TRY_NEW(state, c->arena, 1, c->err);
  *state = (line_state){.isa = isa,
                        .job = d->job,
                        .inner = inner,
                        .lines_per_row = is_image ? x->dims[2] : 1,
                        .input_has_pixels = has_pixels,
                        .output_has_pixels = has_pixels && !is_reduction,
                        .flips = flips};
  if (d->job.per_line)
    state->period = info_elements(&(d->scale ? d->scale : d->bias)->info);
  if (length <= SHORT_WINDOW)
    state->pool = pool_kernel_for(isa->pool, d->job.function);
  state->job.along = along;
  state->job.length = (size_t)length;
  state->job.input_step = run;
  state->job.output_step = is_reduction ? inner : run;

  operand inputs[] = {{d->input, has_pixels ? LAYOUT_PIXELS : LAYOUT_DENSE}, {d->scale}, {d->bias}};
  step s = {d->kernel,
            state,
            line_run,
            .inputs = inputs,
            .input_count = d->scale || d->bias ? 3 : 1,
            WRITES({d->output, state->output_has_pixels ? LAYOUT_PIXELS : LAYOUT_DENSE})};
  s.scratch_size = flips ? (size_t)run * FLIPPED_SLABS * sizeof(float) : 0;
  s.rows = outer / state->lines_per_row;
  s.row_grain = flips ? ceil_div(FLIPPED_SLABS, state->lines_per_row) : 1;
  s.channels = along ? 1 : inner;
  s.channel_grain = along ? 0 : INNER_GRAIN;
  s.needs = is_image ? needs_same_rows : NULL;
  s.seconds = (is_reduction ? 5e-11 : 2e-10) * (double)info_elements(x);
  return compiler_add_step(c, &s);
}

static bool is_filled_float(const tensor_info *info) {
  return info_is_float32(info) && info_elements(info) > 0;
}

range next_masked_run(const tensor_info *x, unsigned mask, int from) {
  while (from < x->rank && (!mask_has(mask, from) || x->dims[from] == 1))
    from++;
  int end = from;
  while (end < x->rank && (mask_has(mask, end) || x->dims[end] == 1))
    end++;
  return (range){from, end};
}

/* Reduce */

static bool reduce_accepts(const node *n) {
  const linnet_reduce *reduce = n->descriptor;
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  if (reduce->function < LINNET_REDUCE_ARGMIN)
    return is_filled_float(x) && info_is_float32(y);
  return is_filled_float(x) && y->dtype == LINNET_INT64 &&
         info_elements(x) / info_elements(y) <= MAX_INDEXED_LENGTH;
}

bool is_reduced_by_rows(const tensor_info *x, range axes) {
  enum { LONG_ROW = 12, LARGE_IMAGE = 1 << 15 };
  return x->rank == 4 && axes.begin == 1 && axes.end == 3 && x->dims[2] >= LONG_ROW &&
         info_elements(x) >= LARGE_IMAGE;
}

/* Axes that are not adjacent take a step for each run. */
static linnet_status reduce_compile(compiler *c, node *n) {
  static const line_function functions[] = {
      [LINNET_REDUCE_SUM] = LINE_SUM,         [LINNET_REDUCE_MEAN] = LINE_SUM,
      [LINNET_REDUCE_PRODUCT] = LINE_PRODUCT, [LINNET_REDUCE_MIN] = LINE_MIN,
      [LINNET_REDUCE_MAX] = LINE_MAX,         [LINNET_REDUCE_ARGMIN] = LINE_ARGMIN,
      [LINNET_REDUCE_ARGMAX] = LINE_ARGMAX};
  const linnet_reduce *reduce = n->descriptor;
  unsigned mask = reduce_mask(n);
  line_step d = {"reduce", .output = node_value(n, 0),
                 .job = {functions[reduce->function], .last_index = reduce->last_index}};
  while (d.output != n->outputs[0]) {
    d.input = d.output;
    tensor_info rest = d.input->info;
    range run = next_masked_run(&rest, mask, 0);
    run.begin += is_reduced_by_rows(&rest, run);
    d.first_axis = (int)run.begin;
    d.end_axis = (int)run.end;
    double length = (double)info_product(&rest, d.first_axis, d.end_axis);
    d.job.factor = reduce->function == LINNET_REDUCE_MEAN ? (float)(1 / length) : 1;
    for (int axis = d.first_axis; axis < d.end_axis; axis++)
      rest.dims[axis] = 1;
    if (range_size(next_masked_run(&rest, mask, 0)) > 0)
      TRY(compiler_temporary(c, &rest, &d.output));
    else
      d.output = n->outputs[0];
    TRY(add_line_step(c, &d));
  }
  return LINNET_OK;
}

/* Softmax */

static bool softmax_accepts(const node *n) {
  double beta = ((const linnet_softmax *)n->descriptor)->beta;
  return info_is_float32(node_input(n, 0)) && info_is_float32(node_output(n, 0)) &&
         (beta == 0 || (beta > 1e-20 && beta < 1e20));
}

static linnet_status softmax_compile(compiler *c, node *n) {
  const linnet_softmax *softmax = n->descriptor;
  int axis = axis_index(softmax->axis, node_input(n, 0)->rank);
  line_job job = {softmax->log ? LINE_LOG_SOFTMAX : LINE_SOFTMAX,
                  .factor = softmax->beta == 0 ? 1 : (float)softmax->beta};
  return add_line_step(c, &(line_step){"softmax", node_value(n, 0), n->outputs[0],
                                       .first_axis = axis, .end_axis = axis + 1, .job = job});
}

/* Normalize */

/* Makes axes that are not adjacent the last ones, and puts them back afterwards. */
static linnet_status add_gathered_lines(compiler *c, line_step d, unsigned mask) {
  value *input = d.input, *output = d.output;
  tensor_info gathered = input->info;
  int order[MAX_RANK], inverse[MAX_RANK], others = 0;
  d.end_axis = gathered.rank;
  d.first_axis = gathered.rank - __builtin_popcount(mask);
  for (int axis = 0; axis < gathered.rank; axis++) {
    inverse[axis] = mask_has(mask, axis) ? d.first_axis + axis - others : others++;
    order[inverse[axis]] = axis;
    gathered.dims[inverse[axis]] = input->info.dims[axis];
  }
  TRY(compiler_temporary(c, &gathered, &d.input));
  TRY(compiler_temporary(c, &gathered, &d.output));
  TRY(add_transpose_step(c, input, d.input, order));
  TRY(add_line_step(c, &d));
  return add_transpose_step(c, d.output, output, inverse);
}

/* Whether an operand is left out, or varies along all of these axes of x and along no other. */
static bool spans_only(const value *v, const tensor_info *x, int first, int end) {
  for (int axis = 0; v && axis < x->rank; axis++) {
    int own_axis = axis - (x->rank - v->info.rank);
    int64_t size = own_axis < 0 ? 1 : v->info.dims[own_axis];
    if (size != (axis >= first && axis < end ? x->dims[axis] : 1))
      return false;
  }
  return true;
}

/* Whether the scale and the bias have an item for each of the lines that lie side by side, or for
   each of a series of long lines. */
static bool has_operands_per_line(const line_step *d) {
  enum { LONG_LINE = 32 };
  const tensor_info *x = &d->input->info;
  if (d->end_axis < x->rank)
    return spans_only(d->scale, x, d->end_axis, x->rank) &&
           spans_only(d->bias, x, d->end_axis, x->rank);
  for (int axis = 0; axis < d->first_axis; axis++)
    if (spans_only(d->scale, x, axis, d->first_axis) && spans_only(d->bias, x, axis, d->first_axis))
      return info_product(x, d->first_axis, x->rank) >= LONG_LINE;
  return false;
}

/* Has a binary step give `*result`, and makes that the temporary from which it does so. */
static linnet_status prepare_follower(compiler *c, const value *operand_value, value **result) {
  return operand_value ? compiler_temporary(c, &(*result)->info, result) : LINNET_OK;
}

/* For a scale and a bias that the kernel cannot apply. `scattered` masks the axes if they are not
 * adjacent. */
static linnet_status add_with_followers(compiler *c, line_step d, unsigned scattered) {
  value *scale = d.scale, *bias = d.bias, *output = d.output, *scaled = output;
  TRY(prepare_follower(c, bias, &scaled));
  d.output = scaled;
  TRY(prepare_follower(c, scale, &d.output));
  d.scale = d.bias = NULL;
  TRY(scattered ? add_gathered_lines(c, d, scattered) : add_line_step(c, &d));
  if (scale)
    TRY(add_binary_step(c, LINNET_MULTIPLY, d.output, scale, scaled));
  return bias ? add_binary_step(c, LINNET_ADD, scaled, bias, output) : LINNET_OK;
}

static linnet_status normalize_compile(compiler *c, node *n) {
  static const line_function functions[] = {[LINNET_NORMALIZE_STANDARD] = LINE_STANDARDIZE,
                                            [LINNET_NORMALIZE_RMS] = LINE_RMS,
                                            [LINNET_NORMALIZE_L2] = LINE_L2};
  const linnet_normalize *normalize = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  range run = next_masked_run(x, normalize_mask(n), 0);
  int first = (int)run.begin, end = (int)run.end;
  line_step d = {"normalize",
                 node_value(n, 0),
                 n->outputs[0],
                 node_value(n, 1),
                 node_value(n, 2),
                 first,
                 end,
                 {functions[normalize->function], .epsilon = (float)normalize->epsilon}};
  if (range_size(next_masked_run(x, normalize_mask(n), end)) > 0)
    return add_with_followers(c, d, normalize_mask(n));
  if (spans_only(d.scale, x, first, end) && spans_only(d.bias, x, first, end))
    return add_line_step(c, &d);
  d.job.per_line = has_operands_per_line(&d);
  return d.job.per_line ? add_line_step(c, &d) : add_with_followers(c, d, 0);
}

const cpu_rule lines_rules[] = {
    {&op_reduce, reduce_accepts, reduce_compile},
    {&op_softmax, softmax_accepts, softmax_compile},
    {&op_normalize, node_is_float32, normalize_compile},
    {0},
};
