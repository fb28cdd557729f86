/* Depthwise convolution: cuts the output into rectangles that suit a kernel. */
#include "backends/cpu/kernels/depthwise_sweep.h"
#include "backends/cpu/kernels/matrix.h"

#include "backends/cpu/products/convolution.h"

enum { PATCH_ROWS = 12, BLOCK_CHANNELS = 64 };

typedef struct {
  int64_t channels, slices, taps; /* the taps are those of one slice of a volume's kernel */
} packing;

typedef struct {
  layer layer;
  depthwise_function *kernel;
  bool sweeps, by_sheets;
  int64_t block_width, block_channels;
  int64_t bundle; /* pixels that fit one vector, where that is worth using; otherwise 1 */
  depthwise_function *bundle_kernel;
} depthwise;

size_t depthwise_packed_size(int64_t channels, int64_t taps) {
  return (size_t)(round_up(channels, DEPTHWISE_GROUP) * taps);
}

void depthwise_pack_tap(float *packed, int64_t channels, int64_t taps, int64_t tap,
                        const float *from, int64_t channel_step) {
  packed += tap * DEPTHWISE_GROUP;
  for (int64_t done = 0, channel = 0; done < channels; done += DEPTHWISE_GROUP) {
    for (int64_t i = 0; i < DEPTHWISE_GROUP; i++) {
      packed[done * taps + i] = from[channel * channel_step];
      channel = channel + 1 < channels ? channel + 1 : 0;
    }
  }
}

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  for (int64_t tap = 0; tap < p->slices * p->taps; tap++)
    depthwise_pack_tap((float *)form + depthwise_packed_size(p->channels, tap / p->taps * p->taps),
                       p->channels, p->taps, tap % p->taps, (const float *)plain + tap,
                       p->slices * p->taps);
}

static depthwise_axis axis_of(const window_axis *a, range outputs, int64_t input_step) {
  return (depthwise_axis){.size = a->input,
                          .step = input_step,
                          .first = window_cell(a, outputs.begin, 0),
                          .taps = a->size,
                          .stride = a->stride,
                          .dilation = a->dilation,
                          .outputs = range_size(outputs)};
}

depthwise_job depthwise_patch_job(const conv_shape *s, const tensor *input, patch p,
                                  const float *weights, float_finish finish, int64_t row_pixels) {
  int64_t pixel_step = tensor_pixel_stride(input), row_step = s->x.input * pixel_step;
  return (depthwise_job){.input = (const float *)input->data + p.plane * s->y.input * row_step,
                         .y = axis_of(&s->y, p.y, row_step),
                         .x = axis_of(&s->x, p.x, pixel_step),
                         .weights = weights,
                         .channels = (size_t)s->out_channels,
                         .finish = finish,
                         .output_row_step = row_pixels * finish.output_step,
                         .residual_row_step = row_pixels * finish.residual_step};
}

/* Keeps every `dilation`th output from `phase` on. To those the window looks undilated, on a part
   of the cells. Returns the floats up to the first of these. */
static ptrdiff_t keep_phase(depthwise_axis *a, int64_t phase) {
  int64_t first = a->first + phase * a->stride, origin = floor_mod(first, a->dilation);
  ptrdiff_t offset = origin * a->step;
  a->size = ceil_div(max_i64(a->size - origin, 0), a->dilation);
  a->step *= a->dilation;
  a->first = (first - origin) / a->dilation;
  a->outputs = ceil_div(a->outputs - phase, a->dilation);
  a->dilation = 1;
  return offset;
}

/* A sheet is the outputs whose positions are equal modulo the dilation. */
static void run_in_sheets(const depthwise *d, const depthwise_job *job) {
  for (int64_t y = 0; y < min_i64(job->y.dilation, job->y.outputs); y++) {
    for (int64_t x = 0; x < min_i64(job->x.dilation, job->x.outputs); x++) {
      depthwise_job sheet = *job;
      sheet.input += keep_phase(&sheet.y, y) + keep_phase(&sheet.x, x);
      sheet.finish = finish_spaced(finish_at(job->finish, y * d->layer.shape.x.output + x, 0),
                                   job->x.dilation);
      sheet.output_row_step *= job->y.dilation;
      sheet.residual_row_step *= job->y.dilation;
      d->kernel(&sheet);
    }
  }
}

static depthwise_job job_part(depthwise_job job, range columns) {
  job.x.first += columns.begin;
  job.x.outputs = range_size(columns);
  job.finish = finish_at(job.finish, columns.begin, 0);
  return job;
}

static bool is_dense(const depthwise_job *job) {
  ptrdiff_t channels = (ptrdiff_t)job->channels;
  return job->x.step == channels && job->finish.output_step == channels &&
         (!job->finish.residual || job->finish.residual_step == channels);
}

/* Away from the ends of a row, several narrow pixels can pass for one that fills a vector. */
static void run_in_bundles(const depthwise *d, const depthwise_job *job) {
  const depthwise_axis *x = &job->x;
  int64_t inside_end = x->size - x->first - (x->taps - 1) * x->dilation;
  int64_t begin = clamp_i64(-x->first, 0, x->outputs);
  int64_t bundles = (clamp_i64(inside_end, begin, x->outputs) - begin) / d->bundle;
  depthwise_job left = job_part(*job, (range){0, begin});
  depthwise_job middle = job_part(*job, (range){begin, begin + bundles});
  depthwise_job right = job_part(*job, (range){begin + bundles * d->bundle, x->outputs});
  middle.x.stride = d->bundle;
  middle.channels *= (size_t)d->bundle;
  middle.finish = finish_spaced(middle.finish, d->bundle);
  float bias[DEPTHWISE_GROUP];
  for (size_t i = 0; job->finish.bias && i < middle.channels; i++)
    bias[i] = i < job->channels ? job->finish.bias[i] : bias[i - job->channels];
  middle.finish.bias = job->finish.bias ? bias : NULL;
  d->kernel(&left);
  d->bundle_kernel(&middle);
  d->kernel(&right);
}

static void run_job(const depthwise *d, depthwise_job job, range channels) {
  job.input += channels.begin;
  job.weights += channels.begin * job.y.taps * job.x.taps;
  job.channels = (size_t)range_size(channels);
  job.finish = finish_at(job.finish, 0, channels.begin);
  if (d->by_sheets)
    run_in_sheets(d, &job);
  else if (d->bundle > 1 && is_dense(&job))
    run_in_bundles(d, &job);
  else
    d->kernel(&job);
}

/* In a volume, each slice of the kernel adds to the sums that the one before left in the output. */
static void convolve_patch(const depthwise *d, const tile *t, patch p, float_finish finish) {
  const conv_shape *s = &d->layer.shape;
  const float *weights = layer_weights(&d->layer, t);
  for (int64_t tap = 0; tap < s->z.size; tap++) {
    int64_t z = window_cell(&s->z, p.plane % s->z.output, tap);
    patch slice = {p.plane / s->z.output * s->z.input + z, p.y, p.x};
    depthwise_job job =
        depthwise_patch_job(s, &t->inputs[LAYER_INPUT], slice, weights,
                            finish_part(finish, tap == 0, tap == s->z.size - 1), s->x.output);
    if (z < 0 || z >= s->z.input)
      job.y.size = 0;
    job.prefetches = tile_input_is_distant(t);
    for (int64_t c = t->channels.begin; c < t->channels.end; c += d->block_channels)
      run_job(d, job, (range){c, min_i64(c + d->block_channels, t->channels.end)});
    weights += depthwise_packed_size(s->out_channels, s->y.size * s->x.size);
  }
}

static linnet_status run(const step *s, const tile *t) {
  const depthwise *d = s->state;
  const conv_shape *shape = &d->layer.shape;
  for (range pixels = layer_pixels(&d->layer, t); pixels.begin < pixels.end;) {
    int64_t first = pixels.begin;
    patch p = patch_take(shape, &pixels, PATCH_ROWS * shape->y.dilation * shape->x.output);
    for (int64_t x = p.x.begin; x < p.x.end; x += d->block_width)
      convolve_patch(d, t, (patch){p.plane, p.y, {x, min_i64(x + d->block_width, p.x.end)}},
                     layer_finish(&d->layer, t, first + x - p.x.begin));
    layer_apply_epilogue(&d->layer, t, (range){first, pixels.begin});
  }
  return LINNET_OK;
}

static linnet_status repeat_channels(const step *s, const tile *t) {
  const conv_shape *shape = s->state;
  int64_t multiplier = shape->out_channels / shape->in_channels;
  bool are_floats = t->inputs->info.dtype == LINNET_FLOAT32;
  const void *from = t->inputs[0].data;
  void *to = t->outputs[0].data;
  if (are_floats && multiplier == 2) { /* the usual one */
    for (int64_t i = t->rows.begin, end = t->rows.end; i < end; i++)
      ((float *)to)[2 * i] = ((float *)to)[2 * i + 1] = ((const float *)from)[i];
    return LINNET_OK;
  }
  for (int64_t i = t->rows.begin; i < t->rows.end; i++) {
    for (int64_t place = i * multiplier; place < (i + 1) * multiplier; place++) {
      if (are_floats)
        ((float *)to)[place] = ((const float *)from)[i];
      else
        ((uint8_t *)to)[place] = ((const uint8_t *)from)[i];
    }
  }
  return LINNET_OK;
}

linnet_status add_repeating_step(compiler *c, const conv_shape *shape, value **input) {
  value *narrow = *input;
  tensor_info info = narrow->info;
  info.dims[info.rank - 1] = shape->out_channels;
  TRY(compiler_temporary(c, &info, input));
  return compiler_add_step(c, &(step){.kernel = "repeat channels",
                                      .state = shape,
                                      .run = repeat_channels,
                                      READS({narrow, LAYOUT_DENSE}),
                                      WRITES({*input, LAYOUT_DENSE}),
                                      .rows = info_elements(&narrow->info)});
}

/* Cuts a row into even blocks, each a multiple of what the kernels take at once. Their input rows
   should stay in L1 between their uses; those of sweeps, which reuse them less, in L2. */
static int64_t block_width(const depthwise *d, int64_t phases) {
  enum { BLOCK_FLOATS = 40 * BLOCK_CHANNELS, SWEPT_FLOATS = 8192, SWEPT_COLUMNS = 40 };
  const conv_shape *s = &d->layer.shape;
  int64_t unit = DEPTHWISE_PIXELS * phases;
  int64_t most = d->sweeps ? max_i64(SWEPT_FLOATS / s->out_channels, SWEPT_COLUMNS)
                           : BLOCK_FLOATS / min_i64(s->out_channels, BLOCK_CHANNELS) / s->x.stride;
  int64_t blocks = ceil_div(s->x.output, max_i64(most * phases, unit));
  return round_up(ceil_div(s->x.output, blocks), unit);
}

static void choose_kernels(depthwise *d, const cpu_isa *isa) {
  /* The columns that repay cutting out a sheet, and the ends of a row of bundles. */
  enum { SHEET_COLUMNS = 4, BUNDLED_COLUMNS = 32, BUNDLES_BEAT_SWEEPS = 128 };
  const conv_shape *s = &d->layer.shape;
  const window_axis *x = &s->x;
  bool may_split = x->dilation == 1 || x->output / x->dilation >= SHEET_COLUMNS;
  bool may_sweep =
      isa->depthwise_sweep->choose && may_split && s->y.size == x->size && s->y.stride == x->stride;
  depthwise_function *sweep = may_sweep ? isa->depthwise_sweep->choose(x->size, x->stride) : NULL;
  int64_t bundle = x->stride == 1 ? (int64_t)isa->matrix->lanes / s->out_channels : 1;
  bool bundles = sweep ? bundle >= 4 && x->output >= BUNDLES_BEAT_SWEEPS
                       : bundle >= 2 && x->output >= BUNDLED_COLUMNS;
  d->bundle = bundles ? bundle : 1;
  d->sweeps = sweep && !bundles;
  d->by_sheets = !bundles && may_split && (s->y.dilation > 1 || x->dilation > 1);
  int64_t phases = d->by_sheets ? x->dilation : 1;
  d->kernel = d->sweeps ? sweep : isa->depthwise->choose(x->size, x->stride, x->dilation / phases);
  d->bundle_kernel = isa->depthwise->choose(x->size, d->bundle, x->dilation);
  d->block_width = block_width(d, phases);
  d->block_channels = d->sweeps ? s->out_channels : BLOCK_CHANNELS;
}

linnet_status depthwise_compile(compiler *c, node *n, const conv_shape *shape) {
  depthwise *d;
  TRY_NEW(d, c->arena, 1, c->err);
  d->layer.shape = *shape;
  choose_kernels(d, cpu_kernels(c));

  value *input = node_value(n, 0);
  if (shape->out_channels > shape->in_channels)
    TRY(add_repeating_step(c, &d->layer.shape, &input));
  packing parameters = {shape->out_channels, shape->z.size, shape->y.size * shape->x.size};
  size_t size = depthwise_packed_size(shape->out_channels, conv_taps(shape)) * sizeof(float);
  form_recipe recipe = {size, &parameters, sizeof parameters, pack, NULL};
  step s = {.kernel = "depthwise",
            .run = run,
            READS({input, LAYOUT_PIXELS}),
            .row_grain = d->sweeps && layer_has_image_rows(shape, n) ? 2 * shape->y.dilation : 0,
            .channel_grain = BLOCK_CHANNELS};
  return layer_add_step(c, n, &d->layer, &recipe, s);
}
