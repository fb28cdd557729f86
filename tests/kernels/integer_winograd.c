/* The integer Winograd transforms and tiles together, against direct convolution. */
#include "backends/cpu/kernels/integer_winograd.h"

#include "integer_finish.h"

typedef struct {
  size_t tiles, channels, columns;
  const uint8_t *input;  /* [6][4 * tiles + 2][channels] */
  const int8_t *weights; /* [columns][9][channels] */
} problem;

static size_t input_width(const problem *p) { return WINOGRAD_OUTPUTS * p->tiles + 2; }

static const int16_t *pack(const problem *p, const matrix_tile *tile, size_t panel_halves) {
  size_t size = WINOGRAD_POINTS * panel_halves * sizeof(int16_t);
  int16_t *panels = memset(guarded_bytes(size), 0, size);
  for (size_t i = 0; i < p->columns * p->channels; i++) {
    size_t column = i / p->channels, channel = i % p->channels;
    winograd_run taps[9], points[WINOGRAD_POINTS];
    for (size_t tap = 0; tap < 9; tap++)
      taps[tap] = (winograd_run){p->weights[(column * 9 + tap) * p->channels + channel]};
    winograd_transform_weights(points, taps, 1);
    for (size_t point = 0; point < WINOGRAD_POINTS; point++)
      panels[point * panel_halves + 2 * (channel / 2 * tile->columns + column) + channel % 2] =
          points[point][0];
  }
  return panels;
}

static winograd_strip make_strip(size_t tiles, size_t channels, size_t width) {
  return (winograd_strip){tiles, channels, guarded_bytes(WINOGRAD_POINTS * tiles * width),
                          (ptrdiff_t)width, (ptrdiff_t)(tiles * width)};
}

static winograd_strip transform_input(const cpu_isa *isa, const problem *p) {
  const integer_matrix_kernels *k = isa->integer_matrix;
  size_t pixels = WINOGRAD_INPUTS * input_width(p), pixel_size = p->channels * k->operand_size;
  char *staged = guarded_bytes(pixels * pixel_size + INTEGER_SLACK);
  k->stage(&(operand_coding){0},
           &(staged_line){staged, (const char *)p->input, p->channels, p->channels, 0, pixels, 0});
  winograd_strip strip = make_strip(p->tiles, p->channels, (p->channels + 31) / 32 * 64);
  isa->integer_winograd->transform_input(&strip, staged, (ptrdiff_t)pixel_size,
                                         (ptrdiff_t)(input_width(p) * pixel_size));
  return strip;
}

static winograd_strip multiply(const problem *p, const matrix_tile *tile, int height,
                               winograd_strip inputs) {
  static const ptrdiff_t only_tap = 0;
  size_t words = (p->channels + 1) / 2, panel_halves = 2 * words * tile->columns;
  const int16_t *panels = pack(p, tile, panel_halves);
  winograd_strip sums = make_strip(p->tiles, p->columns, tile->columns * sizeof(int32_t));
  for (ptrdiff_t point = 0; point < WINOGRAD_POINTS; point++) {
    const float *panel = (const float *)(panels + (size_t)point * panel_halves);
    tile->heights[height].multiply(&(matrix_job){
        {inputs.values + point * inputs.point_step, p->tiles, inputs.tile_step, .taps = &only_tap,
         .tap_count = 1, .depth = 4 * words},
        panel,
        .prefetch = {(const char *)panel},
        .finish = {(float *)(sums.values + point * sums.point_step), (ptrdiff_t)tile->columns}});
  }
  return sums;
}

static int32_t convolve(const problem *p, size_t y, size_t x, size_t column) {
  int32_t sum = 0;
  for (size_t tap = 0; tap < 9; tap++)
    for (size_t c = 0; c < p->channels; c++)
      sum += p->input[((y + tap / 3) * input_width(p) + x + tap % 3) * p->channels + c] *
             p->weights[(column * 9 + tap) * p->channels + c];
  return sum;
}

/* With extreme operands, 227 channels come as near to the limit as they can. */
static void check_tile(const cpu_isa *isa, const matrix_tile *tile, int height) {
  bool is_extreme = random_int(0, 3) == 0;
  problem p = {(size_t)random_int(1, is_extreme ? 1 : 9),
               (size_t)(is_extreme ? 227 : random_int(1, 40)),
               tile->columns - (size_t)random_int(0, 3)};
  begin_case("%zu tiles by height %zu, %zu to %zu channels", p.tiles, tile->heights[height].rows,
             p.channels, p.columns);
  p.input = operand_bytes(WINOGRAD_INPUTS * input_width(&p) * p.channels, is_extreme);
  p.weights = (int8_t *)operand_bytes(p.columns * 9 * p.channels, is_extreme);
  int32_t *weight_sums = random_ints(p.columns, 0);
  for (size_t i = 0; i < p.columns * 9 * p.channels; i++)
    weight_sums[i / (9 * p.channels)] += p.weights[i];

  size_t rows = (size_t)random_int(1, 4),
         width = WINOGRAD_OUTPUTS * p.tiles - (size_t)random_int(0, 3);
  integer_case c = random_integer_finish(rows * width, p.columns, 2e5F);
  for (size_t i = 0; i < rows * width; i++)
    for (size_t column = 0; column < p.columns; column++)
      expect_products(&c, i, column, convolve(&p, i / width, i % width, column));
  winograd_strip sums = multiply(&p, tile, height, transform_input(isa, &p));
  isa->integer_winograd->transform_output(
      &sums, &(winograd_target){c.finish, weight_sums, (ptrdiff_t)width * c.finish.output_step,
                                rows, width});
  expect_bytes(c.finish.output, c.expected, c.size);
}

void check_integer_winograd(const cpu_isa *isa) {
  const matrix_kernels *k = &isa->integer_winograd->matrix;
  for (const matrix_tile *tile = k->tiles; tile && tile < k->tiles + k->tile_count; tile++) {
    int height = random_int(0, MATRIX_HEIGHTS - 1);
    check_tile(isa, tile, tile->heights[height].rows ? height : height % 2);
  }
}

void bench_integer_winograd(const cpu_isa *isa) {
  enum {
    TILES = 4,
    CHANNELS = 32,
    WIDTH = WINOGRAD_OUTPUTS * TILES,
    OUTPUTS = WINOGRAD_OUTPUTS * WIDTH * CHANNELS
  };
  const integer_winograd_kernels *k = isa->integer_winograd;
  if (!k->transform_input)
    return;
  winograd_strip strip = make_strip(TILES, CHANNELS, CHANNELS * sizeof(int32_t));
  char *image = guarded_bytes(4 * OUTPUTS);
  winograd_target target = {
      {image, CHANNELS, random_ints(CHANNELS, 9), guarded_floats(CHANNELS, 0, 1e-9F)},
      random_ints(CHANNELS, 9),
      WIDTH * CHANNELS,
      WINOGRAD_OUTPUTS,
      WIDTH};
  BENCH (OUTPUTS, "inputs")
    k->transform_input(&strip, image, 2 * CHANNELS, 2 * CHANNELS * (WIDTH + 2));
  BENCH (OUTPUTS, "outputs")
    k->transform_output(&strip, &target);
}
