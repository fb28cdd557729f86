/* Transposed convolution. The outputs whose positions are equal modulo the stride form a phase,
   and each phase is an ordinary convolution of the input with some of the taps. */
#include "backends/cpu/products/transposed.h"

#include "backends/cpu/products/convolution.h"
#include "backends/cpu/products/product.h"
#include "ops/ops.h"

/* Each phase has its own product, so they cannot be too many. */
enum { MAX_PHASES = 256 };

typedef struct {
  conv_shape shape;
  const cpu_isa *isa;
} packing;

typedef struct {
  conv_shape shape;              /* of the ordinary convolution */
  product product;               /* of one group */
  depthwise_function *depthwise; /* in place of the product, with one channel per group */
  size_t offset;                 /* of its packed weights */
} phase;

typedef struct {
  layer layer;
  phase *phases;
  int64_t band_rows; /* of each phase, computed at once */
  size_t staging_offset;
} transposed;

phase_axis phase_along(const window_axis *a, int64_t index) {
  phase_axis p = {.axis = {.input = a->input,
                           .output = ceil_div(max_i64(a->output - index, 0), a->stride),
                           .stride = 1,
                           .dilation = 1}};
  for (int64_t tap = a->size - 1; tap >= 0; tap--) {
    int64_t shifted = index + a->before - tap * a->dilation;
    if (shifted % a->stride != 0)
      continue;
    if (p.axis.size == 0) {
      p.last_tap = tap;
      p.axis.before = -shifted / a->stride;
    } else if (p.axis.size == 1) {
      p.tap_step = p.last_tap - tap;
      p.axis.dilation = p.tap_step * a->dilation / a->stride;
    }
    p.axis.size++;
  }
  return p;
}

static phase phase_at(const packing *p, int64_t index, size_t offset) {
  conv_shape s = p->shape;
  s.y = phase_along(&p->shape.y, index / p->shape.x.stride).axis;
  s.x = phase_along(&p->shape.x, index % p->shape.x.stride).axis;
  phase f = {.shape = s, .offset = offset};
  if (s.groups > 1 && s.groups == s.in_channels && s.groups == s.out_channels)
    f.depthwise = p->isa->depthwise->choose(s.x.size, 1, s.x.dilation);
  else
    f.product = product_choose(p->isa, (size_t)conv_taps(&s), (size_t)(s.in_channels / s.groups),
                               (size_t)(s.out_channels / s.groups));
  return f;
}

static size_t phase_end(const phase *f) {
  if (f->depthwise)
    return f->offset + depthwise_packed_size(f->shape.groups, conv_taps(&f->shape));
  return f->offset + (size_t)f->shape.groups * product_packed_size(&f->product);
}

/* Packs one tap of a phase from tap `source` of a filter with `taps`. */
static void pack_tap(const phase *f, float *form, int64_t tap, const float *plain, int64_t source,
                     int64_t taps) {
  int64_t groups = f->shape.groups, depth = f->shape.in_channels / groups;
  matrix_weights weights = {plain + source * depth, taps * depth, 1};
  if (f->depthwise) {
    depthwise_pack_tap(form, groups, conv_taps(&f->shape), tap, weights.first, taps);
    return;
  }
  for (int64_t g = 0; g < groups; g++, form += product_packed_size(&f->product)) {
    product_pack_tap(&f->product, form, weights, (size_t)tap);
    weights.first += (int64_t)f->product.columns * weights.column_step;
  }
}

static void pack_phase(const conv_shape *s, const phase *f, int64_t index, const float *plain,
                       float *form) {
  phase_axis y = phase_along(&s->y, index / s->x.stride),
             x = phase_along(&s->x, index % s->x.stride);
  for (int64_t tap = 0; tap < conv_taps(&f->shape); tap++) {
    int64_t row = y.last_tap - tap / x.axis.size * y.tap_step;
    int64_t column = x.last_tap - tap % x.axis.size * x.tap_step;
    pack_tap(f, form, tap, plain, row * s->x.size + column, conv_taps(s));
  }
}

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  size_t offset = 0;
  for (int64_t index = 0; index < p->shape.y.stride * p->shape.x.stride; index++) {
    phase f = phase_at(p, index, offset);
    pack_phase(&p->shape, &f, index, plain, (float *)form + offset);
    offset = phase_end(&f);
  }
}

range phase_part(range outputs, int64_t index, int64_t stride) {
  return (range){ceil_div(max_i64(outputs.begin - index, 0), stride),
                 ceil_div(max_i64(outputs.end - index, 0), stride)};
}

/* For a later row of a phase, given the finish of its first pixel. */
static float_finish row_finish(const transposed *d, float_finish first, int64_t row) {
  const conv_shape *s = &d->layer.shape;
  return finish_spaced(finish_at(first, row * s->y.stride * s->x.output, 0), s->x.stride);
}

static void run_products(const transposed *d, const tile *t, const phase *f, patch part,
                         float_finish finish) {
  const product *p = &f->product;
  const float *weights = layer_weights(&d->layer, t) + f->offset;
  input_cells cells = patch_reads(&f->shape, part);
  input_box box = p->taps == 0 || cells_are_inside(&f->shape, cells)
                      ? box_in_place(&f->shape, &t->inputs[LAYER_INPUT], cells)
                      : box_staged(&f->shape, &t->inputs[LAYER_INPUT], cells,
                                   (char *)t->scratch + d->staging_offset);
  matrix_rows rows = patch_rows(&f->shape, part, box, p->depth * sizeof(float), false, t->scratch);
  rows.count = rows.line_length;
  for (int64_t y = part.y.begin; y < part.y.end; y++) {
    product_run_groups(p, weights, rows, row_finish(d, finish, y - part.y.begin),
                       (range){0, f->shape.groups});
    rows.first = (const char *)rows.first + box.y_step;
  }
}

static void run_depthwise(const transposed *d, const tile *t, const phase *f, patch part,
                          float_finish finish) {
  const float *weights = layer_weights(&d->layer, t) + f->offset;
  depthwise_job job = depthwise_patch_job(&f->shape, &t->inputs[LAYER_INPUT], part, weights, finish,
                                          d->layer.shape.y.stride * d->layer.shape.x.output);
  job.finish = row_finish(d, finish, 0);
  f->depthwise(&job);
}

static void run_phase(const transposed *d, const tile *t, patch whole, int64_t index) {
  const conv_shape *s = &d->layer.shape;
  const phase *f = &d->phases[index];
  int64_t y = index / s->x.stride, x = index % s->x.stride;
  patch part = {whole.plane, phase_part(whole.y, y, s->y.stride),
                phase_part(whole.x, x, s->x.stride)};
  if (patch_pixels(part) == 0)
    return;
  int64_t row = whole.plane * s->y.output + y + part.y.begin * s->y.stride;
  float_finish finish =
      layer_finish(&d->layer, t, row * s->x.output + x + part.x.begin * s->x.stride);

  (f->depthwise ? run_depthwise : run_products)(d, t, f, part, finish);
}

static linnet_status run(const step *s, const tile *t) {
  const transposed *d = s->state;
  const conv_shape *shape = &d->layer.shape;
  for (range pixels = layer_pixels(&d->layer, t); pixels.begin < pixels.end;) {
    int64_t first = pixels.begin;
    patch p = patch_take(shape, &pixels, d->band_rows * shape->y.stride * shape->x.output);
    for (int64_t index = 0; index < shape->y.stride * shape->x.stride; index++)
      run_phase(d, t, p, index);
    layer_apply_epilogue(&d->layer, t, (range){first, pixels.begin});
  }
  return LINNET_OK;
}

/* The input rows that reach one output row, within its own image. */
static range row_reads(const conv_shape *s, int64_t row) {
  int64_t first = row / s->y.output * s->y.input, newest = row % s->y.output + s->y.before;
  int64_t oldest = newest - (s->y.size - 1) * s->y.dilation;
  return (range){first + min_i64(ceil_div(max_i64(oldest, 0), s->y.stride), s->y.input),
                 first + min_i64(ceil_div(max_i64(newest + 1, 0), s->y.stride), s->y.input)};
}

range transposed_needs(const step *s, int input, range rows) {
  if (input != LAYER_INPUT)
    return layer_side_input_needs(s, input, rows);
  const conv_shape *shape = &((const layer *)s->state)->shape;
  return (range){row_reads(shape, rows.begin).begin, row_reads(shape, rows.end - 1).end};
}

bool transposed_has_phases(conv_shape s) {
  if (!conv_is_flat(&s) || s.y.stride > MAX_PHASES / s.x.stride)
    return false;
  /* No phase reads further than a convolution of stride 1 would. */
  s.y.output = ceil_div(s.y.output, s.y.stride);
  s.x.output = ceil_div(s.x.output, s.x.stride);
  s.y.stride = s.x.stride = 1;
  return !direct_is_too_sparse(&s);
}

static bool accepts(const node *n) {
  return node_is_float32(n) && transposed_has_phases(conv_shape_of(n));
}

static linnet_status compile(compiler *c, node *n) {
  enum { BAND_FLOATS = 8192 };
  transposed *d;
  TRY_NEW(d, c->arena, 1, c->err);
  d->layer.shape = conv_shape_of(n);
  const conv_shape *shape = &d->layer.shape;
  int64_t phase_count = shape->y.stride * shape->x.stride;
  TRY_NEW(d->phases, c->arena, phase_count, c->err);
  d->band_rows = clamp_i64(BAND_FLOATS / (shape->y.stride * shape->x.output * shape->out_channels),
                           1, shape->y.output);
  d->staging_offset =
      (size_t)round_up(conv_taps(shape) * (int64_t)sizeof(ptrdiff_t), MEMORY_ALIGNMENT);

  packing parameters = {*shape, cpu_kernels(c)};
  size_t packed_size = 0;
  int64_t staged = 0;
  for (int64_t index = 0; index < phase_count; index++) {
    phase *f = &d->phases[index];
    *f = phase_at(&parameters, index, packed_size);
    packed_size = phase_end(f);
    patch band = {0, {0, d->band_rows}, {0, f->shape.x.output}};
    staged = max_i64(staged, (int64_t)cells_elements(&f->shape, patch_reads(&f->shape, band)));
  }
  /* The packing does not depend on these, so other image sizes share it. */
  parameters.shape.batch = parameters.shape.y.input = parameters.shape.y.output = 0;
  parameters.shape.x.input = parameters.shape.x.output = 0;

  form_recipe recipe = {packed_size * sizeof(float), &parameters, sizeof parameters, pack, NULL};
  step s = {.kernel = "transposed convolution",
            .run = run,
            .scratch_size = d->staging_offset + (size_t)staged * sizeof(float),
            .needs = layer_has_image_rows(shape, n) ? transposed_needs : NULL,
            .multiplies = op_work(n)};
  return layer_add_step(c, n, &d->layer, &recipe, s);
}

const cpu_rule transposed_rules[] = {{&op_transposed_convolution, accepts, compile}, {0}};
