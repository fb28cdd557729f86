/* Winograd's convolution. A batch of tiles is transformed, multiplied and transformed back while it
   is in the cache; the products are made one panel of output channels at a time.

   With a dilation d, the outputs whose positions are equal modulo d form a sheet, which is an
   undilated convolution of every dth input. Without one, a sheet is an image of the batch. */
#include <math.h>

#include "backends/cpu/products/winograd_weights.h"

typedef struct {
  layer layer;
  winograd_weights weights;
  int64_t tiles_down, tiles_across; /* in one sheet */
  int64_t batch_tiles;
  int64_t second_channels;        /* those of the second part, if the input comes in two */
  int64_t input_width, sum_width; /* floats per tile and point, before and after the product */
  bool in_place;                  /* the sums replace the inputs of their own tile and point */
  bool by_image_rows;             /* otherwise a row of the step's grid is a tile */
} winograd;

/* Neighbouring tiles in one row of a sheet, from the output pixel at their corner. */
typedef struct {
  int64_t image, top, left, count;
} tile_strip;

static int64_t point_step(const winograd *w, int64_t width) {
  return odd_cache_lines(w->batch_tiles * width);
}

static tile_strip strip_at(const winograd *w, int64_t index, int64_t end) {
  const winograd_variant *v = w->weights.variant;
  int64_t down = w->layer.shape.y.dilation, across = w->layer.shape.x.dilation;
  int64_t row = index / w->tiles_across, place = index % w->tiles_across,
          sheet = row / w->tiles_down;
  return (tile_strip){.image = sheet / (down * across),
                      .top =
                          sheet / across % down + row % w->tiles_down * v->vertical.outputs * down,
                      .left = sheet % across + place * v->horizontal.outputs * across,
                      .count = min_i64(w->tiles_across - place, end - index)};
}

/* How many of the cells first, first + dilation, ... lie before the end. */
static int64_t cells_before(int64_t end, int64_t first, const window_axis *a) {
  return a->dilation == 1 ? end - first : ceil_div(max_i64(end - first, 0), a->dilation);
}

/* The rows of a strip that exist and are this tile's to write, counted from its top. */
static range strip_rows(const winograd *w, const tile *t, tile_strip strip) {
  const window_axis *y = &w->layer.shape.y;
  range rows = {
      0, min_i64(w->weights.variant->vertical.outputs, cells_before(y->output, strip.top, y))};
  int64_t top = strip.image * y->output + strip.top;
  if (w->by_image_rows)
    return (range){max_i64(t->rows.begin - top, 0), min_i64(t->rows.end - top, rows.end)};
  return rows;
}

static int64_t strip_width(const winograd *w, tile_strip strip) {
  const window_axis *x = &w->layer.shape.x;
  return min_i64(strip.count * w->weights.variant->horizontal.outputs,
                 cells_before(x->output, strip.left, x));
}

static int64_t strip_corner(const conv_shape *s, tile_strip strip) {
  return (strip.image * s->y.output + strip.top) * s->x.output + strip.left;
}

static void transform_part(const winograd *w, const tensor *part, int64_t channels,
                           tile_strip strip, float *values) {
  const conv_shape *s = &w->layer.shape;
  const float *input = part->data;
  int64_t pixel_step = tensor_pixel_stride(part);
  int64_t top = window_cell(&s->y, strip.top, 0), first_row = floor_mod(top, s->y.dilation);
  int64_t left = window_cell(&s->x, strip.left, 0), first_column = floor_mod(left, s->x.dilation);
  w->weights.variant->transform_input(&(winograd_input_job){
      .image =
          input + ((strip.image * s->y.input + first_row) * s->x.input + first_column) * pixel_step,
      .pixel_step = pixel_step * s->x.dilation,
      .row_step = s->x.input * pixel_step * s->y.dilation,
      .height = cells_before(s->y.input, first_row, &s->y),
      .width = cells_before(s->x.input, first_column, &s->x),
      .top = (top - first_row) / s->y.dilation,
      .left = (left - first_column) / s->x.dilation,
      .advance = winograd_advance(w->weights.variant->horizontal),
      .tiles = (size_t)strip.count,
      .channels = (size_t)channels,
      .values = {values, point_step(w, w->input_width)},
      .tile_step = w->input_width});
}

static void transform_input(const winograd *w, const tile *t, tile_strip strip, float *values) {
  int64_t first = w->layer.shape.in_channels - w->second_channels;
  transform_part(w, &t->inputs[LAYER_INPUT], first, strip, values);
  if (w->second_channels > 0)
    transform_part(w, &t->inputs[LAYER_SECOND_PART], w->second_channels, strip, values + first);
}

static void transform_output(const winograd *w, const tile *t, tile_strip strip, float *sums,
                             range channels) {
  const conv_shape *s = &w->layer.shape;
  range rows = strip_rows(w, t, strip);
  float_finish finish =
      finish_at(layer_finish(&w->layer, t, strip_corner(s, strip)), 0, channels.begin);
  w->weights.variant->transform_output(&(winograd_output_job){
      .values = {sums, point_step(w, w->sum_width)},
      .tile_step = w->sum_width,
      .top = rows.begin,
      .height = rows.end,
      .width = strip_width(w, strip),
      .channels = (size_t)range_size(channels),
      .finish = finish_spaced(finish, s->x.dilation),
      .output_row_step = s->y.dilation * s->x.output * finish.output_step,
      .residual_row_step = s->y.dilation * s->x.output * finish.residual_step});
}

static void apply_epilogue(const winograd *w, const tile *t, tile_strip strip) {
  const conv_shape *s = &w->layer.shape;
  range rows = strip_rows(w, t, strip);
  int64_t width = strip_width(w, strip), adjacent = s->x.dilation == 1 ? width : 1;
  for (int64_t y = rows.begin; y < rows.end; y++) {
    for (int64_t x = 0; x < width; x += adjacent) {
      int64_t first = strip_corner(s, strip) + y * s->y.dilation * s->x.output + x * s->x.dilation;
      layer_apply_epilogue(&w->layer, t, (range){first, first + adjacent});
    }
  }
}

static void run_batch(const winograd *w, const tile *t, range tiles) {
  const product *p = &w->weights.product;
  int64_t points = winograd_point_count(w->weights.variant);
  winograd_values inputs = {t->scratch, point_step(w, w->input_width)};
  winograd_values sums = {inputs.first + (w->in_place ? 0 : points * inputs.point_step),
                          point_step(w, w->sum_width)};
  tile_strip strip;
  for (int64_t i = tiles.begin; i < tiles.end; i += strip.count) {
    strip = strip_at(w, i, tiles.end);
    transform_input(w, t, strip, inputs.first + (i - tiles.begin) * w->input_width);
  }
  for (int64_t column = t->channels.begin; column < t->channels.end;
       column += (int64_t)p->tile->columns) {
    product_panel panel = product_panel_at(p, (size_t)column);
    winograd_multiply(&w->weights, w->layer.weights, (size_t)column, (size_t)range_size(tiles),
                      (winograd_matrices){inputs, w->input_width},
                      (winograd_matrices){sums, w->sum_width});
    for (int64_t i = tiles.begin; i < tiles.end; i += strip.count) {
      strip = strip_at(w, i, tiles.end);
      transform_output(w, t, strip, sums.first + (i - tiles.begin) * w->sum_width,
                       (range){column, column + (int64_t)panel.columns});
    }
  }
  for (int64_t i = tiles.begin; i < tiles.end && w->layer.epilogue.formula; i += strip.count) {
    strip = strip_at(w, i, tiles.end);
    apply_epilogue(w, t, strip);
  }
}

/* The row of tiles that makes an output row; both are numbered through the whole batch. */
static int64_t tile_row(const winograd *w, int64_t row) {
  int64_t height = w->layer.shape.y.output;
  return row / height * w->tiles_down + row % height / w->weights.variant->vertical.outputs;
}

static linnet_status run(const step *s, const tile *t) {
  const winograd *w = s->state;
  range tiles = t->rows;
  if (w->by_image_rows)
    tiles = (range){tile_row(w, t->rows.begin) * w->tiles_across,
                    (tile_row(w, t->rows.end - 1) + 1) * w->tiles_across};
  for (int64_t first = tiles.begin; first < tiles.end; first += w->batch_tiles)
    run_batch(w, t, (range){first, min_i64(first + w->batch_tiles, tiles.end)});
  return LINNET_OK;
}

/* An output's rounding depends on all the inputs of its tile, so whole tiles are always read. */
static range needs(const step *s, int input, range rows) {
  if (input != LAYER_INPUT && input != LAYER_SECOND_PART)
    return layer_side_input_needs(s, input, rows);
  const winograd *w = s->state;
  conv_shape by_tiles = w->layer.shape;
  by_tiles.y.output = w->tiles_down;
  by_tiles.y.stride = winograd_advance(w->weights.variant->vertical);
  by_tiles.y.size = winograd_points(w->weights.variant->vertical);
  return conv_rows_read(&by_tiles, (range){tile_row(w, rows.begin), tile_row(w, rows.end - 1) + 1});
}

static int64_t tile_count(const winograd *w) {
  const conv_shape *s = &w->layer.shape;
  return s->batch * s->y.dilation * s->x.dilation * w->tiles_down * w->tiles_across;
}

/* Small weights stay in L2, and a batch should leave them there. Large ones are read once per
   batch, so that should fill L2, and even spill from it rather than be small. */
static int64_t choose_batch_tiles(const winograd *w) {
  enum { RESIDENT_WEIGHTS = 640 << 10, SMALL_BATCH = 256 << 10, LARGE_BATCH = 768 << 10 };
  if (w->weights.multiply_fused)
    return WINOGRAD_FUSED_TILES;
  int64_t tile_bytes = winograd_point_count(w->weights.variant) *
                       (w->input_width + (w->in_place ? 0 : w->sum_width)) * (int64_t)sizeof(float);
  int64_t height = (int64_t)product_tile_rows(&w->weights.product);
  int64_t most = winograd_weights_recipe(&w->weights).size <= RESIDENT_WEIGHTS
                     ? max_i64(SMALL_BATCH / tile_bytes, 2 * height)
                     : max_i64(LARGE_BATCH / tile_bytes, 5 * height);
  int64_t even = ceil_div(tile_count(w), ceil_div(tile_count(w), most));
  return min_i64(round_up(even, height), tile_count(w));
}

static winograd arrange(const conv_shape *s, winograd_weights weights) {
  const winograd_variant *v = weights.variant;
  int64_t lanes = (int64_t)weights.product.kernels->lanes;
  winograd w = {.layer.shape = *s,
                .weights = weights,
                .tiles_down = ceil_div(s->y.output, v->vertical.outputs * s->y.dilation),
                .tiles_across = ceil_div(s->x.output, v->horizontal.outputs * s->x.dilation),
                .input_width = round_up(s->in_channels, lanes),
                .sum_width = round_up((int64_t)weights.product.tile->columns, lanes)};
  w.in_place =
      !weights.multiply_fused && weights.product.last_column == 0 && w.sum_width <= w.input_width;
  if (w.in_place)
    w.sum_width = w.input_width;
  w.batch_tiles = choose_batch_tiles(&w);
  return w;
}

static double cost(const winograd *w) {
  /* Per vector of each point, with the trip through L2. */
  enum { INPUT_COST = 7, OUTPUT_COST = 6 };
  int64_t lanes = (int64_t)w->weights.product.kernels->lanes;
  int64_t transforms = INPUT_COST * ceil_div(w->layer.shape.in_channels, lanes) +
                       OUTPUT_COST * ceil_div(w->layer.shape.out_channels, lanes);
  return (double)(winograd_point_count(w->weights.variant) * transforms) * (double)tile_count(w) +
         winograd_weights_cost(&w->weights, tile_count(w), w->batch_tiles);
}

static double cost_within(const winograd *w, int64_t spare_bytes) {
  form_recipe recipe = winograd_weights_recipe(&w->weights);
  return recipe.describe || (int64_t)recipe.size <= spare_bytes ? cost(w) : INFINITY;
}

static winograd configure(const compiler *c, const conv_shape *s, const winograd_variant *v) {
  winograd whole = arrange(s, winograd_weights_of(cpu_kernels(c), s, v, false));
  winograd fused = arrange(s, winograd_weights_of(cpu_kernels(c), s, v, true));
  return cost_within(&fused, c->spare_bytes) < cost_within(&whole, c->spare_bytes) ? fused : whole;
}

static bool axis_fits(const window_axis *a, winograd_axis tile_axis) {
  return a->size == tile_axis.taps && a->stride == tile_axis.stride &&
         (a->dilation == 1 || (a->stride == 1 && a->dilation < a->output));
}

const winograd_variant *winograd_choose(const compiler *c, const conv_shape *s,
                                        double cost_to_beat) {
  const cpu_isa *isa = cpu_kernels(c);
  const winograd_variant *best = NULL;
  for (size_t i = 0; i < isa->winograd->variant_count; i++) {
    const winograd_variant *v = &isa->winograd->variants[i];
    if (s->groups > 1 || !conv_is_flat(s) || !axis_fits(&s->y, v->vertical) ||
        !axis_fits(&s->x, v->horizontal))
      continue;
    winograd w = configure(c, s, v);
    if (cost_within(&w, c->spare_bytes) < cost_to_beat) {
      cost_to_beat = cost(&w);
      best = v;
    }
  }
  return best;
}

/* Those of a batch; but a few such grains would not share out evenly, so then smaller ones. */
static int64_t grain_tile_rows(const winograd *w) {
  enum { ENOUGH_GRAINS = 8, FEWEST_TILES = 12 };
  int64_t rows = ceil_div(w->batch_tiles, w->tiles_across);
  if (w->layer.shape.batch * w->tiles_down >= ENOUGH_GRAINS * rows)
    return rows;
  return min_i64(rows, ceil_div(FEWEST_TILES, w->tiles_across));
}

linnet_status winograd_compile(compiler *c, node *n, const conv_shape *shape,
                               const winograd_variant *variant, const node *concat) {
  winograd *w;
  TRY_NEW(w, c->arena, 1, c->err);
  *w = configure(c, shape, variant);
  w->by_image_rows = layer_has_image_rows(shape, n) && shape->y.dilation * shape->x.dilation == 1;
  int64_t points = winograd_point_count(variant);
  int64_t value_floats =
      points * (point_step(w, w->input_width) + (w->in_place ? 0 : point_step(w, w->sum_width)));
  form_recipe recipe = winograd_weights_recipe(&w->weights);
  step s = {.kernel = variant->name,
            .run = run,
            .scratch_size = (size_t)value_floats * sizeof(float),
            .rows = w->by_image_rows ? shape->batch * shape->y.output : tile_count(w),
            .row_grain =
                w->by_image_rows ? variant->vertical.outputs * grain_tile_rows(w) : w->batch_tiles,
            .channel_grain = (int64_t)w->weights.product.tile->columns,
            .needs = w->by_image_rows ? needs : NULL,
            .multiplies = (double)(points * tile_count(w)) *
                          (double)(shape->in_channels * shape->out_channels)};
  operand parts[2];
  if (concat) {
    for (s.inputs = parts; s.input_count < 2; s.input_count++)
      parts[s.input_count] = (operand){node_value(concat, s.input_count), LAYOUT_PIXELS};
    const tensor_info *second = node_input(concat, 1);
    w->second_channels = second->dims[second->rank - 1];
  }
  return layer_add_step(c, n, &w->layer, &recipe, s);
}
