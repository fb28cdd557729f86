/* Winograd's convolution down the rows alone. It serves windows that no square tile does, such as
   the 7x7 at stride 2 with which many networks begin, and channels too few for one.

   Whole rows of the input are transformed, so few channels still fill the vectors. Across, each
   point is a direct convolution of its transformed rows. With a stride, the rows that are equal
   modulo that form a phase, which meets a part of the kernel's rows at a stride of 1. The phases
   share their points, as the taps of one product. */
#include <math.h>
#include <string.h>

#include "backends/cpu/products/winograd_weights.h"

enum { MOST_PHASES = 2 };

typedef struct {
  const winograd_variant *variant;
  product product; /* of one point; a tap is a phase, and its depth a row of the window */
  int64_t kernel_rows;
} row_weights;

typedef struct {
  layer layer;
  row_weights weights;
  conv_shape by_tiles; /* in which an output row is a tile, and reads all of its inputs */
  const move_kernels *move;
  int64_t block_width;
  int64_t line_floats, sum_width; /* of one transformed row, and of one pixel's sums */
} row_winograd;

static int64_t point_count(const row_weights *w) { return winograd_point_count(w->variant); }

static size_t packed_floats(const row_weights *w) {
  return (size_t)point_count(w) * product_packed_size(&w->product);
}

/* Each panel's taps are packed where its points go, and transformed in place. */
static void pack(const void *parameters, const void *plain, void *form) {
  const row_weights *w = parameters;
  const product *p = &w->product;
  size_t column_size = (size_t)w->kernel_rows * p->depth;
  memset(form, 0, packed_floats(w) * sizeof(float));
  for (size_t column = 0; column < p->columns; column += p->tile->columns) {
    product_panel panel = product_panel_at(p, column);
    float *points = (float *)form + panel.offset * (size_t)point_count(w);
    for (size_t row = 0; row < (size_t)w->kernel_rows; row++) {
      const float *first = (const float *)plain + column * column_size + row * p->depth;
      p->kernels->pack(points + matrix_panel_size(panel.tile, row, p->depth), panel.tile,
                       (matrix_weights){first, (ptrdiff_t)column_size, 1}, panel.columns, 1,
                       p->depth);
    }
    w->variant->transform_weights(points, (ptrdiff_t)panel.size, points, panel.size);
  }
}

/* The scratch memory holds the transformed rows, the sums and the staged rows, in that order. */
static int64_t input_point_step(const row_winograd *w) {
  return (int64_t)w->weights.product.taps * w->line_floats;
}

static int64_t sum_point_step(const row_winograd *w) {
  return odd_cache_lines(w->block_width * w->sum_width);
}

static void transform_rows(const row_winograd *w, const tile *t, patch p) {
  const conv_shape *s = &w->by_tiles;
  int64_t points = point_count(&w->weights), phases = (int64_t)w->weights.product.taps;
  float *lines = t->scratch, *staging = lines + points * (input_point_step(w) + sum_point_step(w));
  input_box box =
      box_staged_densely(s, &t->inputs[LAYER_INPUT], patch_reads(s, p), staging, w->move);
  int64_t length = box.y_step / (ptrdiff_t)sizeof(float);
  for (int64_t phase = 0; phase < phases; phase++)
    w->weights.variant->transform_input(
        &(winograd_input_job){.image = staging + phase * length,
                              .row_step = phases * length,
                              .height = points,
                              .width = 1,
                              .tiles = 1,
                              .channels = (size_t)length,
                              .values = {lines + phase * w->line_floats, input_point_step(w)}});
}

/* Makes `rows` of a tile's rows, from the output pixel at its corner. */
static void multiply_panel(const row_winograd *w, const tile *t, size_t column, int64_t corner,
                           range rows, int64_t width) {
  const conv_shape *s = &w->layer.shape;
  const product *p = &w->weights.product;
  int64_t points = point_count(&w->weights);
  product_panel panel = product_panel_at(p, column);
  winograd_values sums = {(float *)t->scratch + points * input_point_step(w), sum_point_step(w)};
  const ptrdiff_t taps[MOST_PHASES] = {0, w->line_floats * (ptrdiff_t)sizeof(float)};
  matrix_job job = {.rows =
                        product_rows(p, t->scratch, (size_t)width, s->x.stride * s->in_channels),
                    .panel = w->layer.weights + panel.offset * (size_t)points,
                    .columns = panel.tile->columns,
                    .finish = finish_plainly(sums.first, w->sum_width)};
  job.rows.taps = taps;
  job.rows.tap_count = p->taps;
  product_run_series(p, panel.tile, &job,
                     (product_series){(size_t)points, input_point_step(w), sums.point_step});

  float_finish finish = finish_at(layer_finish(&w->layer, t, corner), 0, (ptrdiff_t)column);
  w->weights.variant->transform_output(
      &(winograd_output_job){.values = sums,
                             .tile_step = w->sum_width,
                             .top = rows.begin,
                             .height = rows.end,
                             .width = width,
                             .channels = panel.columns,
                             .finish = finish,
                             .output_row_step = s->x.output * finish.output_step,
                             .residual_row_step = s->x.output * finish.residual_step});
}

/* The tile that makes an output row; both are numbered through the whole batch. */
static int64_t tile_of(const row_winograd *w, int64_t row) {
  int64_t height = w->layer.shape.y.output;
  return row / height * w->by_tiles.y.output + row % height / w->weights.variant->vertical.outputs;
}

static void run_tile(const row_winograd *w, const tile *t, int64_t index) {
  const conv_shape *s = &w->layer.shape;
  int64_t image = index / w->by_tiles.y.output, place = index % w->by_tiles.y.output;
  int64_t height = w->weights.variant->vertical.outputs, top = image * s->y.output + place * height;
  int64_t end = min_i64(min_i64(top + height, (image + 1) * s->y.output), t->rows.end);
  range rows = {max_i64(t->rows.begin - top, 0), end - top};
  for (int64_t x = 0; x < s->x.output; x += w->block_width) {
    patch p = {image, {place, place + 1}, {x, min_i64(x + w->block_width, s->x.output)}};
    transform_rows(w, t, p);
    for (int64_t column = t->channels.begin; column < t->channels.end;
         column += (int64_t)w->weights.product.tile->columns)
      multiply_panel(w, t, (size_t)column, top * s->x.output + x, rows, range_size(p.x));
  }
  layer_apply_epilogue(&w->layer, t, (range){(top + rows.begin) * s->x.output, end * s->x.output});
}

static range tiles_of(const row_winograd *w, range rows) {
  return (range){tile_of(w, rows.begin), tile_of(w, rows.end - 1) + 1};
}

static linnet_status run(const step *s, const tile *t) {
  range tiles = tiles_of(s->state, t->rows);
  for (int64_t index = tiles.begin; index < tiles.end; index++)
    run_tile(s->state, t, index);
  return LINNET_OK;
}

static range needs(const step *s, int input, range rows) {
  const row_winograd *w = s->state;
  return input == LAYER_INPUT ? conv_rows_read(&w->by_tiles, tiles_of(w, rows))
                              : layer_side_input_needs(s, input, rows);
}

static row_winograd arrange(const cpu_isa *isa, const conv_shape *s, const winograd_variant *v) {
  enum { BLOCK_FLOATS = 64 << 10 };
  product p = product_choose(isa, (size_t)s->y.stride, (size_t)(s->x.size * s->in_channels),
                             (size_t)s->out_channels);
  row_winograd w = {.layer.shape = *s, .weights = {v, p, s->y.size}, .by_tiles = *s};
  w.by_tiles.y.size = point_count(&w.weights) * s->y.stride;
  w.by_tiles.y.stride = v->vertical.outputs * s->y.stride;
  w.by_tiles.y.output = ceil_div(s->y.output, v->vertical.outputs);
  w.sum_width = round_up((int64_t)p.tile->columns, (int64_t)p.kernels->lanes);
  int64_t column_floats = w.by_tiles.y.size * s->x.stride * s->in_channels;
  int64_t most = BLOCK_FLOATS / max_i64(point_count(&w.weights) * w.sum_width, column_floats);
  int64_t even = ceil_div(s->x.output, ceil_div(s->x.output, max_i64(most, 1)));
  w.block_width = min_i64(round_up(even, (int64_t)product_tile_rows(&p)), s->x.output);
  w.line_floats = odd_cache_lines(range_size(conv_axis_reads(&s->x, (range){0, w.block_width})) *
                                  s->in_channels);
  return w;
}

static double cost(const row_winograd *w) {
  /* Per vector of each point; that of the input includes its staging. */
  enum { INPUT_COST = 12, OUTPUT_COST = 8, CALL_COST = 60 };
  const conv_shape *s = &w->by_tiles;
  const product *p = &w->weights.product;
  int64_t lanes = (int64_t)p->kernels->lanes;
  double point = product_cost(p, (size_t)w->block_width) + CALL_COST +
                 (double)(INPUT_COST * input_point_step(w) / lanes +
                          OUTPUT_COST * w->block_width * ceil_div(s->out_channels, lanes));
  double blocks = (double)conv_output_pixels(s) / (double)w->block_width;
  return cost_with_weights(blocks * (double)point_count(&w->weights) * point,
                           packed_floats(&w->weights));
}

const winograd_variant *row_winograd_choose(const compiler *c, const node *n, const conv_shape *s,
                                            double *cost_to_beat) {
  /* Each block of a tile reads all the weights, which must therefore stay in L2. */
  enum { MOST_WEIGHT_BYTES = 512 << 10 };
  const winograd_kernels *kernels = cpu_kernels(c)->winograd;
  if (!conv_is_flat(s) || !layer_has_image_rows(s, n) || s->y.stride > MOST_PHASES ||
      s->y.dilation > 1 || s->x.dilation > 1 || s->x.stride > s->x.size)
    return NULL;
  for (const winograd_variant *v = kernels->variants;
       v != kernels->variants + kernels->variant_count; v++) {
    if (v->horizontal.taps > 1 || v->vertical.stride > 1 ||
        v->vertical.taps != ceil_div(s->y.size, s->y.stride))
      continue;
    row_winograd w = arrange(cpu_kernels(c), s, v);
    int64_t bytes = (int64_t)(packed_floats(&w.weights) * sizeof(float));
    if (bytes <= min_i64(MOST_WEIGHT_BYTES, c->spare_bytes) && cost(&w) < *cost_to_beat) {
      *cost_to_beat = cost(&w);
      return v;
    }
  }
  return NULL;
}

linnet_status row_winograd_compile(compiler *c, node *n, const conv_shape *shape,
                                   const winograd_variant *variant) {
  row_winograd *w;
  TRY_NEW(w, c->arena, 1, c->err);
  *w = arrange(cpu_kernels(c), shape, variant);
  w->move = conv_may_read_planes(shape, node_input(n, 0)) ? cpu_kernels(c)->move : NULL;
  const product *p = &w->weights.product;
  int64_t points = point_count(&w->weights);
  form_recipe recipe = {packed_floats(&w->weights) * sizeof(float), &w->weights, sizeof w->weights,
                        pack};
  step s = {.kernel = variant->name,
            .run = run,
            READS({node_value(n, 0), w->move ? LAYOUT_ANY : LAYOUT_PIXELS}),
            .scratch_size =
                (size_t)(points * (2 * input_point_step(w) + sum_point_step(w))) * sizeof(float),
            .row_grain = variant->vertical.outputs,
            .channel_grain = (int64_t)p->tile->columns,
            .needs = needs,
            .multiplies = (double)(points * conv_output_pixels(&w->by_tiles)) *
                          (double)(product_whole_depth(p) * p->columns)};
  return layer_add_step(c, n, &w->layer, &recipe, s);
}
