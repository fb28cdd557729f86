/* Chooses matrix tiles by a cost model, and drives them over panels and blocks of rows. */
#include "backends/cpu/products/product.h"

#include <math.h>

enum {
  SUMS_IN_FLIGHT = 8,            /* two FMA pipes with a latency of four */
  SMALL_WEIGHTS = 24 * 1024,     /* bytes that are cheap to read again for each block */
  SMALL_BLOCK = 96 * 1024,       /* bytes of rows and results for those */
  LARGE_BLOCK = 256 * 1024,      /* bytes of rows that stay in L2 beside two panels */
  PREFETCHED_WEIGHTS = 16 * 1024 /* smaller panels are not worth fetching ahead */
};

static size_t divide_up(size_t count, size_t unit) { return (count + unit - 1) / unit; }

/* NULL if there is none for such panels. It fetches nothing ahead, so it is for small panels, and
   for larger ones that fit L1 if many rows share the wait for them. */
static const pipelined_tile *pipelined_for(const product *p, const matrix_tile *tile, size_t rows) {
  enum { MANY_ROWS = 96 };
  size_t widest = p->kernels->tiles->columns, columns = p->columns < widest ? p->columns : widest;
  size_t bytes = product_whole_depth(p) * columns * sizeof(float);
  bool suits = bytes < PREFETCHED_WEIGHTS || (rows >= MANY_ROWS && bytes <= 2 * PREFETCHED_WEIGHTS);
  if (p->depth < PIPELINED_DEPTH || p->taps == 0 || !suits)
    return NULL;
  for (const pipelined_tile *t = p->kernels->pipelined; t && t->rows; t++)
    if (t->columns == tile->columns && t->fold == tile->fold)
      return t;
  return NULL;
}

/* Of one tile of that height: each step is bound by its multiplies, its loads or their latency. */
static double tile_cost(const product *p, const matrix_tile *tile, size_t height) {
  double rows = (double)height, width = (double)(tile->columns * tile->fold / p->kernels->lanes);
  double loads = rows + width;
  double step = fmax(fmax(rows * width, loads), SUMS_IN_FLIGHT) + 0.1 * loads;
  double unfolding = tile->fold > 1 ? 2 * (width + log2((double)tile->fold)) : 0;
  return step * (double)(p->taps * divide_up(p->depth, tile->fold)) +
         rows * (pipelined_for(p, tile, 1) ? unfolding / 4 : 2 + width + unfolding);
}

static double row_cost(const product *p, const matrix_tile *tile) {
  return tile_cost(p, tile, tile->heights[0].rows) / (double)tile->heights[0].rows;
}

/* A tile may leave lanes of its last vector idle, but not a whole vector. */
static bool tile_fits(const product *p, const matrix_tile *tile, size_t columns) {
  size_t lanes = p->kernels->lanes;
  return (tile->fold == 1 || tile->fold <= p->depth) && columns <= tile->columns &&
         divide_up(columns, lanes) == divide_up(tile->columns, lanes);
}

product product_choose(const cpu_isa *isa, size_t taps, size_t depth, size_t columns) {
  return product_choose_from(isa->matrix, taps, depth, columns);
}

static product choose_before(const matrix_kernels *kernels, const matrix_tile *end, size_t taps,
                             size_t depth, size_t columns) {
  const matrix_tile *tiles = kernels->tiles;
  product best = {kernels, taps, depth, columns, tiles, tiles, 0};
  double best_cost = INFINITY;
  for (const matrix_tile *tile = tiles; tile < end && tile->fold == tiles->fold; tile++) {
    for (const matrix_tile *last = tiles; last < end; last++) {
      size_t panels =
          columns > last->columns ? divide_up(columns - last->columns, tile->columns) : 0;
      if (last->columns > tile->columns || panels * tile->columns >= columns ||
          !tile_fits(&best, last, columns - panels * tile->columns))
        continue;
      double cost = (double)panels * row_cost(&best, tile) + row_cost(&best, last);
      if (cost < best_cost) {
        best_cost = cost;
        best.tile = panels > 0 ? tile : last;
        best.last_tile = last;
        best.last_column = panels * tile->columns;
      }
    }
  }
  return best;
}

product product_choose_from(const matrix_kernels *kernels, size_t taps, size_t depth,
                            size_t columns) {
  return choose_before(kernels, kernels->tiles + kernels->tile_count, taps, depth, columns);
}

product product_choose_for_one_use(const cpu_isa *isa, size_t rows, size_t depth, size_t columns) {
  enum { FOLDING_COST = 4 }; /* per weight: a folded panel is packed one by one */
  product any = product_choose(isa, 1, depth, columns);
  if (any.last_tile->fold == 1)
    return any;
  const matrix_tile *folded = isa->matrix->tiles;
  while (folded->fold == 1)
    folded++;
  product plain = choose_before(isa->matrix, folded, 1, depth, columns);
  double packing = FOLDING_COST * (double)(depth * (columns - any.last_column));
  return product_cost(&plain, rows) < product_cost(&any, rows) + packing ? plain : any;
}

product product_by_vectors(const cpu_isa *isa, size_t depth, size_t columns) {
  size_t lanes = isa->matrix->lanes;
  const matrix_tile *tile = isa->matrix->tiles;
  while (tile->columns != lanes)
    tile++;
  return (product){isa->matrix, 1, depth, columns, tile, tile, (columns - 1) / lanes * lanes};
}

product_panel product_panel_at(const product *p, size_t column) {
  const matrix_tile *tile = column < p->last_column ? p->tile : p->last_tile;
  return (product_panel){.tile = tile,
                         .columns = column < p->last_column ? tile->columns : p->columns - column,
                         .offset = column * product_whole_depth(p),
                         .size = matrix_panel_size(tile, p->taps, p->depth)};
}

size_t product_packed_size(const product *p) {
  product_panel last = product_panel_at(p, p->last_column);
  return last.offset + last.size;
}

static void pack_taps(const product *p, float *packed, matrix_weights weights, size_t first_tap,
                      size_t taps) {
  for (size_t column = 0; column < p->columns; column += p->tile->columns) {
    product_panel panel = product_panel_at(p, column);
    p->kernels->pack(packed + panel.offset + matrix_panel_size(panel.tile, first_tap, p->depth),
                     panel.tile, weights, panel.columns, taps, p->depth);
    weights.first += (ptrdiff_t)panel.columns * weights.column_step;
  }
}

void product_pack(const product *p, float *packed, matrix_weights weights) {
  pack_taps(p, packed, weights, 0, p->taps);
}

void product_pack_tap(const product *p, float *packed, matrix_weights weights, size_t tap) {
  pack_taps(p, packed, weights, tap, 1);
}

/* The index of the shortest height that covers the rows, or of the tallest. */
static int height_for(const matrix_tile *tile, size_t rows) {
  int index = 0;
  while (index + 1 < MATRIX_HEIGHTS && tile->heights[index + 1].rows >= rows)
    index++;
  return index;
}

matrix_function *product_kernel(const matrix_tile *kind, size_t rows) {
  return kind->heights[height_for(kind, rows)].multiply;
}

/* The rows that the tallest tile leaves to a shorter one. A very short tile is slow, so it shares
 * the rows of the last tall one if two of the second height can do them; and where that is just one
 * row shorter, enough of it make up any rest. */
static size_t rows_for_shorter_tile(const matrix_tile *tile, size_t rows) {
  size_t tallest = tile->heights[0].rows, second = tile->heights[1].rows, rest = rows % tallest;
  if (rest > 0 && second + 1 == tallest && rows >= (tallest - rest) * second)
    return (tallest - rest) * second;
  if (rest > 1 && rows > tallest && rest + tallest <= 2 * second)
    return rest + tallest;
  return rest <= second ? rest : 0;
}

static int shorter_height(const matrix_tile *tile, size_t rest) {
  return rest > tile->heights[1].rows ? 1 : height_for(tile, rest);
}

static double panel_cost(const product *p, const matrix_tile *tile, size_t rows) {
  size_t rest = rows_for_shorter_tile(tile, rows), tallest = tile->heights[0].rows;
  double cost = (double)divide_up(rows - rest, tallest) * tile_cost(p, tile, tallest);
  if (rest == 0)
    return cost;
  size_t height = tile->heights[shorter_height(tile, rest)].rows;
  return cost + (double)divide_up(rest, height) * tile_cost(p, tile, height);
}

double product_cost(const product *p, size_t rows) {
  size_t panels = p->last_column / p->tile->columns;
  return (double)panels * panel_cost(p, p->tile, rows) + panel_cost(p, p->last_tile, rows);
}

size_t product_tile_rows(const product *p) {
  const pipelined_tile *pipelined = pipelined_for(p, p->tile, 1);
  return pipelined ? pipelined->rows : p->tile->heights[0].rows;
}

size_t product_block_rows(const product *p) {
  /* A multiple of every tile's height. */
  enum { WHOLE_TILES = 120 };
  size_t row_bytes = (product_whole_depth(p) + 1) * sizeof(float);
  size_t rows = product_packed_size(p) * sizeof(float) <= SMALL_WEIGHTS
                    ? SMALL_BLOCK / ((p->depth + p->columns + 1) * sizeof(float))
                    : LARGE_BLOCK / row_bytes;
  return rows < WHOLE_TILES ? WHOLE_TILES : rows / WHOLE_TILES * WHOLE_TILES;
}

matrix_rows product_rows(const product *p, const float *first, size_t count, ptrdiff_t step) {
  static const ptrdiff_t only_tap = 0;
  return (matrix_rows){.first = first,
                       .count = count,
                       .step = step * (ptrdiff_t)sizeof(float),
                       .taps = &only_tap,
                       .tap_count = 1,
                       .depth = p->depth * sizeof(float)};
}

matrix_rows rows_slice(matrix_rows rows, size_t skipped, size_t count) {
  size_t place = rows.first_place + skipped, lines = 0;
  if (rows.line_length > 0) {
    lines = place / rows.line_length;
    place %= rows.line_length;
  }
  rows.first = (const char *)rows.first + (ptrdiff_t)lines * rows.line_step +
               ((ptrdiff_t)place - (ptrdiff_t)rows.first_place) * rows.step;
  rows.first_place = place;
  rows.count = count;
  return rows;
}

float_finish finish_plainly(float *output, ptrdiff_t output_step) {
  return (float_finish){
      .output = output, .output_step = output_step, .low = -INFINITY, .high = INFINITY};
}

/* Spreads the fetching of the next panel over the tiles of this one. */
static size_t prefetch_step(const matrix_tile *tile, size_t panel_size, size_t rows) {
  if (panel_size * sizeof(float) < PREFETCHED_WEIGHTS)
    return 0;
  size_t tiles = divide_up(rows, tile->heights[0].rows);
  size_t step = divide_up(tile->columns * tile->fold * sizeof(float), tiles);
  return step < 2 * CACHE_LINE ? step : 2 * CACHE_LINE;
}

static void run_and_advance(matrix_function *multiply, matrix_job *job, product_series series,
                            size_t panel_size) {
  if (job->rows.count == 0)
    return;
  multiply(job);
  job->rows.first = (const float *)job->rows.first + series.input_step;
  job->finish.output += series.output_step;
  job->panel += panel_size;
  job->prefetch.next += panel_size * sizeof(float);
}

void product_share_rows(const product *p, const matrix_tile *kind, const float *panel, size_t rows,
                        product_share shares[2]) {
  size_t rest = rows_for_shorter_tile(kind, rows), done = rows - rest;
  size_t size = matrix_panel_size(kind, p->taps, p->depth), step = prefetch_step(kind, size, rows);
  matrix_prefetch prefetch = {(const char *)(step ? panel + size : panel), step};
  shares[0] = (product_share){kind->heights[0].multiply, 0, done, prefetch};
  prefetch.next += step ? done / kind->heights[0].rows * product_whole_depth(p) * step : 0;
  shares[1] = (product_share){kind->heights[rest ? shorter_height(kind, rest) : 0].multiply, done,
                              rest, prefetch};
}

/* Whether a last tile that is only partly filled adds little to the time. */
static bool wastes_little(size_t rows, size_t height) {
  enum { SHARE = 16 };
  return rows >= SHARE * height || (divide_up(rows, height) * height - rows) * SHARE < rows;
}

void product_run_series(const product *p, const matrix_tile *kind, const matrix_job *first,
                        product_series series) {
  size_t size = matrix_panel_size(kind, p->taps, p->depth);
  const pipelined_tile *pipelined = pipelined_for(p, kind, first->rows.count);
  if (pipelined && wastes_little(first->rows.count, pipelined->rows)) {
    pipelined->multiply(first, &(matrix_series){series.count, series.input_step, series.output_step,
                                                (ptrdiff_t)size});
    return;
  }
  product_share shares[2];
  product_share_rows(p, kind, first->panel, first->rows.count, shares);
  matrix_job tall = *first, shorter = *first;
  tall.rows.count = shares[0].rows;
  tall.prefetch = shares[0].prefetch;
  shorter.rows = rows_slice(first->rows, shares[1].first_row, shares[1].rows);
  shorter.finish = finish_at(first->finish, (ptrdiff_t)shares[1].first_row, 0);
  shorter.prefetch = shares[1].prefetch;
  for (size_t i = 0; i < series.count; i++) {
    run_and_advance(shares[0].multiply, &tall, series, size);
    run_and_advance(shares[1].multiply, &shorter, series, size);
  }
}

matrix_job product_job(const product *p, const float *packed, const matrix_rows *rows,
                       const float_finish *finish, size_t column) {
  product_panel panel = product_panel_at(p, column);
  matrix_job job = {.rows = *rows,
                    .panel = packed + panel.offset,
                    .columns = panel.columns,
                    .finish = finish_at(*finish, 0, (ptrdiff_t)column)};
  int64_t later_columns = (int64_t)(p->columns - column - panel.columns);
  job.finish.residual_shortfall = (size_t)clamp_i64(
      (int64_t)finish->residual_shortfall - later_columns, 0, (int64_t)panel.columns);
  return job;
}

void product_run_columns(const product *p, const float *packed, const matrix_rows *rows,
                         const float_finish *finish, size_t begin, size_t end) {
  for (size_t column = begin; column < end; column += p->tile->columns) {
    matrix_job job = product_job(p, packed, rows, finish, column);
    product_run_panel(p, product_panel_at(p, column).tile, &job);
  }
}

void product_run_groups(const product *p, const float *packed, matrix_rows rows,
                        float_finish finish, range groups) {
  const float *first = rows.first;
  for (size_t g = (size_t)groups.begin; g < (size_t)groups.end; g++) {
    float_finish group_finish = finish_at(finish, 0, (ptrdiff_t)(g * p->columns));
    rows.first = first + g * p->depth;
    product_run_columns(p, packed + g * product_packed_size(p), &rows, &group_finish, 0,
                        p->columns);
  }
}
