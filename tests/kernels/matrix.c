/* Each height of each matrix tile, with its packing, against a triple loop. */
#include "products.h"

static matrix_weights random_weights(size_t columns, size_t depth) {
  matrix_weights weights = {.column_step = random_int(1, 2), .depth_step = random_int(1, 2)};
  if (random_int(0, 1))
    weights.column_step = (ptrdiff_t)depth * weights.depth_step;
  else
    weights.depth_step = (ptrdiff_t)columns * weights.column_step;
  size_t size =
      strided_size(columns, weights.column_step, strided_size(depth, weights.depth_step, 1));
  weights.first = guarded_floats(size, -1, 1);
  return weights;
}

/* Runs the job again, into a copy of its output as it was, and expects the same bits. */
static void check_pipelined(const matrix_kernels *kernels, const matrix_tile *tile, matrix_job job,
                            float *earlier, size_t size) {
  const float *expected = job.finish.output;
  job.finish.output = earlier;
  for (const pipelined_tile *t = kernels->pipelined; t->rows; t++) {
    if (t->columns != tile->columns || t->fold != tile->fold ||
        job.rows.depth < PIPELINED_DEPTH * sizeof(float))
      continue;
    t->multiply(&job, &(matrix_series){.count = 1});
    expect_bytes(earlier, expected, size * sizeof(float));
  }
}

static void check_tile(const matrix_kernels *kernels, const matrix_tile *tile, int height) {
  size_t fewest = (tile->columns - 1) / kernels->lanes * kernels->lanes + 1;
  size_t columns = (size_t)random_int((int)fewest, (int)tile->columns);
  size_t depth = tile->fold + (size_t)random_int(0, 35), count = (size_t)random_int(1, 27);
  begin_case("%zu x %zu fold %zu: %zu rows, depth %zu, %zu columns", tile->heights[height].rows,
             tile->columns, tile->fold, count, depth, columns);
  ptrdiff_t taps[MAX_TAPS];
  matrix_rows rows = random_rows(count, depth, taps);
  matrix_weights weights = random_weights(columns, rows.tap_count * depth);
  float *panel = guarded_floats(matrix_panel_size(tile, rows.tap_count, depth), NAN, NAN);
  kernels->pack(panel, tile, weights, columns, rows.tap_count, depth);

  finish_case result = random_finish(count, columns);
  result.finish.residual_shortfall = random_int(0, 1) ? 0 : (size_t)random_int(0, (int)columns);
  for (size_t row = 0; row < count; row++)
    for (size_t column = 0; column < columns; column++)
      expect_sum(&result, row, column, dot(&rows, row, weights, column));
  matrix_job job = {rows, panel, columns, {(char *)panel, 64}, result.finish};
  float *earlier = guarded_copy(result.finish.output, result.size * sizeof(float));
  tile->heights[height].multiply(&job);
  expect_finished(&result, 1e-5f);
  check_pipelined(kernels, tile, job, earlier, result.size);
}

void check_matrix(const cpu_isa *isa) {
  for (size_t i = 0; i < isa->matrix->tile_count; i++) {
    const matrix_tile *tile = &isa->matrix->tiles[i];
    for (int height = 0; height < MATRIX_HEIGHTS && tile->heights[height].rows; height++)
      check_tile(isa->matrix, tile, height);
  }
}

static void bench_tile(const matrix_tile *tile, size_t depth) {
  static const ptrdiff_t tap = 0;
  size_t count = 8 * tile->heights[0].rows, bytes = depth * sizeof(float);
  const float *panel = guarded_floats(matrix_panel_size(tile, 1, depth), -1, 1);
  matrix_job job = {.rows = {.first = guarded_floats(count * depth, -1, 1),
                             .count = count,
                             .step = (ptrdiff_t)bytes,
                             .taps = &tap,
                             .tap_count = 1,
                             .depth = bytes},
                    .panel = panel,
                    .columns = tile->columns,
                    .prefetch = {.next = (const char *)panel},
                    .finish = {.output = guarded_floats(count * tile->columns, 0, 0),
                               .output_step = (ptrdiff_t)tile->columns,
                               .bias = panel,
                               .high = 6}};
  BENCH ((double)(count * depth * tile->columns), "%zu x %zu fold %zu, depth %zu",
         tile->heights[0].rows, tile->columns, tile->fold, depth)
    tile->heights[0].multiply(&job);
}

void bench_matrix(const cpu_isa *isa) {
  bench_peak(isa);
  bench_set_peak(bench_rate());
  for (size_t i = 0; i < isa->matrix->tile_count; i++) {
    bench_tile(&isa->matrix->tiles[i], 16);
    bench_tile(&isa->matrix->tiles[i], 144);
  }
}
