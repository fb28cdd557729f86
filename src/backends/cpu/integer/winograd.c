/* Exact integer Winograd convolution, for 3 x 3 filters of int8. A patch is staged whole. Then a
   batch of its tiles is transformed, and multiplied and transformed back a panel at a time. */
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/integer/parts.h"
#include "backends/cpu/kernels/integer_winograd.h"
#include "backends/cpu/products/convolution.h"

/* Each panel holds that of each point. */
typedef struct {
  product product; /* of one point */
  int64_t channels;
} packing;

typedef struct {
  integer_part part;
  const cpu_isa *isa;
  packing packing;
  const float *panels;
  int64_t batch_tiles;
  int64_t input_width, sum_width; /* bytes per tile and point, before and after the product */
  size_t sums_offset, staging_offset;
} winograd_part;

/* One step of a panel's depth, which is two channels. It is gathered first, since the points lie so
   far apart that they would compete for one set of the cache. */
static void pack_step(const packing *p, product_panel panel, const int8_t *filters, size_t pair,
                      uint32_t *panels) {
  enum { MAX_COLUMNS = 64, RUNS = MAX_COLUMNS * sizeof(uint32_t) / sizeof(winograd_run) };
  union {
    int16_t pairs[9][MAX_COLUMNS][2];
    winograd_run runs[9 * RUNS];
  } taps = {0};
  size_t channels = (size_t)p->channels, width = panel.tile->columns;
  bool has_second = 2 * pair + 1 < channels;
  for (size_t tap = 0; tap < 9; tap++) {
    const int8_t *first = filters + tap * channels + 2 * pair;
    for (size_t column = 0; column < panel.columns; column++) {
      taps.pairs[tap][column][0] = first[9 * channels * column];
      taps.pairs[tap][column][1] = has_second ? first[9 * channels * column + 1] : 0;
    }
  }
  winograd_run points[WINOGRAD_POINTS * RUNS];
  for (size_t run = 0; run * sizeof *points < width * sizeof *panels; run++)
    winograd_transform_weights(points + run, taps.runs + run, RUNS);
  for (size_t point = 0; point < WINOGRAD_POINTS; point++)
    memcpy(panels + point * panel.size + pair * width, points + point * RUNS,
           width * sizeof *panels);
}

static size_t packed_words(const packing *p) {
  return WINOGRAD_POINTS * product_packed_size(&p->product);
}

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  for (size_t column = 0; column < p->product.columns; column += p->product.tile->columns) {
    product_panel panel = product_panel_at(&p->product, column);
    const int8_t *filters = (const int8_t *)plain + column * 9 * (size_t)p->channels;
    for (size_t pair = 0; pair < p->product.depth; pair++)
      pack_step(p, panel, filters, pair, (uint32_t *)form + WINOGRAD_POINTS * panel.offset);
  }
}

static int64_t tiles_along(int64_t outputs) { return ceil_div(outputs, WINOGRAD_OUTPUTS); }

/* An odd number of cache lines, so that the points do not compete for one set of the cache. */
static int64_t point_step(const winograd_part *w, int64_t width) {
  return (ceil_div(w->batch_tiles * width, MEMORY_ALIGNMENT) | 1) * MEMORY_ALIGNMENT;
}

static int64_t staged_size(int64_t height, int64_t line_size) {
  return (WINOGRAD_OUTPUTS * tiles_along(height) + 2) * line_size + INTEGER_SLACK;
}

/* No output depends on the rows that complete the last tiles, so zeros stand in for them. */
static input_box stage_tiles(const winograd_part *w, const integer_work *work) {
  const integer_matrix_kernels *k = w->isa->integer_matrix;
  input_cells cells = patch_reads(&w->part.shape, work->patch);
  cells.x.end = cells.x.begin + WINOGRAD_OUTPUTS * tiles_along(range_size(work->patch.x)) + 2;
  char *staged = work->scratch + w->staging_offset;
  input_box box = box_staged_by(&w->part.shape, work->input, cells, staged,
                                &(stager){k->stage, &work->coding, k->operand_size});
  int64_t done = range_size(cells.y) * box.y_step;
  memset(staged + done, 0, (size_t)(staged_size(range_size(work->patch.y), box.y_step) - done));
  return box;
}

/* Tiles of one row, and the first one's place in the patch. */
typedef struct {
  int64_t y, x, count;
} tile_strip;

static tile_strip strip_at(patch p, int64_t index, int64_t end) {
  int64_t across = tiles_along(range_size(p.x)), place = index % across;
  return (tile_strip){index / across * WINOGRAD_OUTPUTS, place * WINOGRAD_OUTPUTS,
                      min_i64(across - place, end - index)};
}

static void transform_outputs(const winograd_part *w, const integer_work *work, range tiles,
                              int64_t column, size_t columns) {
  int64_t height = range_size(work->patch.y), width = range_size(work->patch.x);
  winograd_strip sums = {0, columns, work->scratch + w->sums_offset, w->sum_width,
                         point_step(w, w->sum_width)};
  for (int64_t index = tiles.begin; index < tiles.end; index += (int64_t)sums.tiles) {
    tile_strip s = strip_at(work->patch, index, tiles.end);
    winograd_target target = {work->finish, w->part.weight_sums + column,
                              width * work->finish.output_step,
                              (size_t)min_i64(height - s.y, WINOGRAD_OUTPUTS),
                              (size_t)min_i64(width - s.x, s.count * WINOGRAD_OUTPUTS)};
    integer_finish_advance(&target.finish, s.y * width + s.x, column);
    sums.tiles = (size_t)s.count;
    w->isa->integer_winograd->transform_output(&sums, &target);
    sums.values += s.count * sums.tile_step;
  }
}

static void run_batch(const winograd_part *w, const integer_work *work, input_box box,
                      range tiles) {
  const product *p = &w->packing.product;
  const ptrdiff_t word = sizeof(uint32_t);
  winograd_strip inputs = {0, (size_t)w->packing.channels, work->scratch, w->input_width,
                           point_step(w, w->input_width)};
  for (int64_t index = tiles.begin; index < tiles.end; index += (int64_t)inputs.tiles) {
    tile_strip s = strip_at(work->patch, index, tiles.end);
    inputs.tiles = (size_t)s.count;
    w->isa->integer_winograd->transform_input(
        &inputs, box.first + s.y * box.y_step + s.x * box.x_step, box.x_step, box.y_step);
    inputs.values += s.count * inputs.tile_step;
  }
  matrix_job job = {
      product_rows(p, (const float *)work->scratch, (size_t)range_size(tiles),
                   w->input_width / word),
      .finish = finish_plainly((float *)(work->scratch + w->sums_offset), w->sum_width / word)};
  product_series series = {WINOGRAD_POINTS, inputs.point_step / word,
                           point_step(w, w->sum_width) / word};
  for (int64_t column = work->channels.begin; column < work->channels.end;
       column += (int64_t)p->tile->columns) {
    product_panel panel = product_panel_at(p, (size_t)column);
    job.panel = w->panels + WINOGRAD_POINTS * panel.offset;
    product_run_series(p, panel.tile, &job, series);
    transform_outputs(w, work, tiles, column, panel.columns);
  }
}

static void multiply(const integer_part *part, const integer_work *work) {
  const winograd_part *w = (const winograd_part *)part;
  input_box box = stage_tiles(w, work);
  int64_t count = tiles_along(range_size(work->patch.y)) * tiles_along(range_size(work->patch.x));
  for (int64_t first = 0; first < count; first += w->batch_tiles)
    run_batch(w, work, box, (range){first, min_i64(first + w->batch_tiles, count)});
}

/* Planning */

/* Weights that stay in L2 take small batches, which leave them there. Larger ones are read
   from afar once for each batch. */
static void choose_batch(winograd_part *w) {
  enum { RESIDENT_WEIGHTS = 600 << 10, LARGE_BATCH = 600 << 10, FEWEST_TILES = 24 };
  const conv_shape *s = &w->part.shape;
  int64_t height = (int64_t)w->packing.product.tile->heights[0].rows;
  int64_t across = tiles_along(s->x.output), down = tiles_along(s->y.output);
  int64_t most = FEWEST_TILES;
  if (w->part.weight_bytes > RESIDENT_WEIGHTS)
    most = max_i64(LARGE_BATCH / (WINOGRAD_POINTS * (w->input_width + w->sum_width)), FEWEST_TILES);
  int64_t rows = ceil_div(down, ceil_div(down, ceil_div(most, across)));
  w->batch_tiles = round_up(ceil_div(rows * across, ceil_div(rows * across, most)), height);
  w->part.patch_limit = WINOGRAD_OUTPUTS * rows * s->x.output;
  w->part.row_grain = WINOGRAD_OUTPUTS * min_i64(ceil_div(most / 2, across), down);
}

static winograd_part plan(const cpu_isa *isa, const conv_shape *s) {
  const matrix_kernels *kernels = &isa->integer_winograd->matrix;
  int64_t vector_size = (int64_t)(kernels->lanes * sizeof(uint32_t));
  product p =
      product_choose_from(kernels, 1, (size_t)ceil_div(s->in_channels, 2), (size_t)s->out_channels);
  winograd_part w = {{"integer winograd", *s, multiply}, isa, {p, s->in_channels}};
  w.input_width = round_up(s->in_channels * (int64_t)sizeof(int16_t), vector_size);
  w.sum_width = (int64_t)(p.tile->columns * sizeof(int32_t));
  w.part.channel_grain = (int64_t)p.tile->columns;
  w.part.weight_bytes = packed_words(&w.packing) * sizeof(uint32_t);
  choose_batch(&w);
  int64_t line_size = (WINOGRAD_OUTPUTS * tiles_along(s->x.output) + 2) * s->in_channels *
                      (int64_t)isa->integer_matrix->operand_size;
  w.sums_offset = (size_t)(WINOGRAD_POINTS * point_step(&w, w.input_width));
  w.staging_offset = w.sums_offset + (size_t)(WINOGRAD_POINTS * point_step(&w, w.sum_width));
  w.part.scratch_size =
      w.staging_offset + (size_t)staged_size(w.part.patch_limit / s->x.output, line_size);
  return w;
}

/* For one image, in the units of product_cost. */
static double cost(const winograd_part *w) {
  /* Per vector of each point. */
  enum { INPUT_COST = 5, OUTPUT_COST = 6 };
  const conv_shape *s = &w->part.shape;
  const product *p = &w->packing.product;
  int64_t lanes = (int64_t)p->kernels->lanes,
          tiles = tiles_along(s->y.output) * tiles_along(s->x.output);
  int64_t transforms = INPUT_COST * ceil_div(s->in_channels, 2 * lanes) +
                       OUTPUT_COST * ceil_div(s->out_channels, lanes);
  return WINOGRAD_POINTS * (product_cost(p, (size_t)tiles) + (double)(transforms * tiles)) +
         cost_with_weights(0, packed_words(&w->packing));
}

static bool has_three_taps(const window_axis *a) {
  return a->size == 3 && a->stride == 1 && a->dilation == 1 && a->output > 1;
}

static bool pays(const compiler *c, const integer_layer *l, const conv_shape *s,
                 const value *weights) {
  const cpu_isa *isa = cpu_kernels(c);
  if (!isa->integer_winograd->transform_input || weights->info.dtype != LINNET_INT8 ||
      l->row_factors || s->groups > 1 || !conv_is_flat(s) || !has_three_taps(&s->y) ||
      !has_three_taps(&s->x))
    return false;
  winograd_part w = plan(isa, s);
  /* The weights grow eightfold, which a slight gain is not worth. */
  return (int64_t)w.part.weight_bytes <= c->spare_bytes &&
         cost(&w) < 0.8 * direct_part_cost(isa, s, s->y.output * s->x.output);
}

/* False if some filter's sums could be too large. */
static bool sum_weights(const int8_t *weights, const conv_shape *s, int32_t *sums) {
  for (int64_t channel = 0; channel < s->out_channels; channel++) {
    int32_t sum = 0, size = 0;
    for (const int8_t *end = weights + 9 * s->in_channels; weights < end; weights++) {
      sum += *weights;
      size += abs(*weights);
    }
    sums[channel] = sum;
    if (size >= WINOGRAD_WEIGHT_LIMIT)
      return false;
  }
  return true;
}

linnet_status winograd_part_try(compiler *c, const integer_layer *l, const conv_shape *shape,
                                const value *weights, const integer_part **part) {
  *part = NULL;
  if (!pays(c, l, shape, weights))
    return LINNET_OK;
  const int8_t *plain = value_data(weights);
  if (!plain)
    return budget_exhausted(c->arena->budget, c->err);
  winograd_part *w;
  TRY_NEW(w, c->arena, 1, c->err);
  *w = plan(cpu_kernels(c), shape);
  TRY(integer_part_allocate(c, &w->part));
  if (!sum_weights(plain, shape, w->part.weight_sums))
    return LINNET_OK;
  integer_part_set_offsets(l, &w->part, (range){0, shape->out_channels});
  *part = &w->part;
  form_recipe recipe = {w->part.weight_bytes, &w->packing, sizeof w->packing, pack, NULL};
  return compiler_derive(c, weights, &recipe, (const void **)&w->panels);
}
