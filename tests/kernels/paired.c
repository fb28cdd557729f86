/* The paired tile, with the balancing of its panel and rows, against a triple loop. */
#include "backends/cpu/kernels/paired.h"

#include "products.h"

enum { COLUMNS = PAIRED_PANEL_COLUMNS, FACTS = sizeof(paired_row) / sizeof(float) };

/* With a weight of zero here and there, and one column of them. */
static float *random_panel(size_t depth) {
  float *panel = guarded_floats(depth * COLUMNS, -1, 1);
  size_t empty = random_bits() % COLUMNS;
  for (size_t i = 0; i < depth * COLUMNS; i++)
    panel[i] =
        i % COLUMNS == empty || random_int(0, 500) == 0 ? 0 : ldexpf(panel[i], -(int)(i % 8));
  return panel;
}

static paired_job balanced_job(const paired_kernels *kernels, const matrix_rows *rows,
                               const float *panel, paired_panel *balance) {
  static const ptrdiff_t only_tap = 0;
  size_t depth = rows->tap_count * rows->depth / sizeof(float), step = depth + FACTS;
  float *strengths = guarded_floats(depth, 1, 1);
  float *scaled = guarded_floats(rows->count * step, NAN, NAN);
  kernels->balance_panel(balance, strengths, panel, depth);
  kernels->scale_rows(scaled, step, rows, strengths);
  expect_true(balance->is_balanced);
  for (size_t row = 0; row < rows->count; row++)
    expect_true(((const paired_row *)(scaled + row * step + depth))->is_balanced);
  matrix_rows dense = {scaled,
                       rows->count,
                       (ptrdiff_t)(step * sizeof(float)),
                       .taps = &only_tap,
                       .tap_count = 1,
                       .depth = depth * sizeof(float)};
  return (paired_job){{dense, panel, COLUMNS, {(const char *)panel}}, balance};
}

void check_paired(const cpu_isa *isa) {
  const matrix_tile *tile = isa->paired->tile;
  for (int height = 0; tile && tile->heights[height].rows; height++) {
    size_t depth = PAIRED_DEPTH_UNIT * (size_t)random_int(12, 30),
           count = (size_t)random_int(1, 40);
    begin_case("height %zu: %zu rows, depth %zu", tile->heights[height].rows, count, depth);
    ptrdiff_t taps[MAX_TAPS];
    matrix_rows rows = random_rows(count, depth, taps);
    const float *panel = random_panel(rows.tap_count * depth);
    finish_case result = random_finish(count, COLUMNS);
    for (size_t row = 0; row < count; row++)
      for (size_t column = 0; column < COLUMNS; column++)
        expect_sum(&result, row, column,
                   dot(&rows, row, (matrix_weights){panel, 1, COLUMNS}, column));
    paired_panel balance;
    paired_job job = balanced_job(isa->paired, &rows, panel, &balance);
    job.matrix.finish = result.finish;
    tile->heights[height].multiply(&job.matrix);
    expect_finished(&result, 2e-5F);
  }
}

void bench_paired(const cpu_isa *isa) {
  enum { ROWS = 40, DEPTH = 144 };
  static const ptrdiff_t only_tap = 0;
  if (!isa->paired->tile)
    return;
  bench_peak(isa);
  bench_set_peak(bench_rate());
  matrix_rows rows = {guarded_floats((size_t)ROWS * DEPTH, -1, 1),
                      ROWS,
                      DEPTH * sizeof(float),
                      .taps = &only_tap,
                      .tap_count = 1,
                      .depth = DEPTH * sizeof(float)};
  paired_panel balance;
  paired_job job = balanced_job(isa->paired, &rows, random_panel(DEPTH), &balance);
  job.matrix.finish =
      (float_finish){guarded_floats((size_t)ROWS * COLUMNS, 0, 0), COLUMNS, .high = 6};
  BENCH ((double)ROWS *DEPTH *COLUMNS, "5 x 64, depth %d", DEPTH)
    isa->paired->tile->heights[0].multiply(&job.matrix);
}
