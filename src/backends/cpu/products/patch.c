#include "backends/cpu/products/patch.h"

#include <string.h>

#include "ops/ops.h"

static const window_axis single_cell = {
    .input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};

/* A stride or a dilation that is never taken may be of any size, and is better out of the way. */
static window_axis simplified(window_axis a, const node *n) {
  if (n->op == &op_convolution && a.output == 1)
    a.stride = 1;
  if (a.size == 1)
    a.dilation = 1;
  return a;
}

static bool is_single_cell(const window_axis *a) {
  return a->input == 1 && a->output == 1 && a->size == 1 && a->before == 0;
}

bool conv_is_flat(const conv_shape *s) { return is_single_cell(&s->z); }

static bool is_one_to_one(const window_axis *a) {
  return a->size == 1 && a->stride == 1 && a->before == 0 && a->input == a->output;
}

bool conv_is_pointwise(const conv_shape *s) {
  return is_one_to_one(&s->z) && is_one_to_one(&s->y) && is_one_to_one(&s->x);
}

conv_shape conv_shape_of(const node *n) {
  const tensor_info *input = node_input(n, 0), *filter = node_input(n, 1);

  window w = window_of(n);
  conv_shape s = {.batch = input->dims[0],
                  .z = simplified(w.axes[WINDOW_DEPTH], n),
                  .y = simplified(w.axes[WINDOW_HEIGHT], n),
                  .x = simplified(w.axes[WINDOW_WIDTH], n),
                  .in_channels = input->dims[input->rank - 1],
                  .out_channels = filter->dims[0],
                  .groups = convolution_groups(n)};
  /* A column of pixels lies in memory as a row does, and the kernels run along rows. */
  if (is_single_cell(&s.x)) {
    s.x = s.y;
    s.y = single_cell;
  }
  return s;
}

conv_shape conv_shape_of_matrix(int64_t rows, int64_t depth, int64_t columns) {
  conv_shape s = {1, single_cell, single_cell, single_cell, depth, columns, 1};
  s.x.input = s.x.output = rows;
  return s;
}

/* The input rows that one output row reads, within its own image. */
static range row_reads(const conv_shape *s, int64_t row) {
  int64_t first = row / s->y.output * s->y.input, y = row % s->y.output;
  range reads = conv_axis_reads(&s->y, (range){y, y + 1});
  return (range){first + clamp_i64(reads.begin, 0, s->y.input),
                 first + clamp_i64(reads.end, 0, s->y.input)};
}

range conv_rows_read(const conv_shape *s, range rows) {
  return (range){row_reads(s, rows.begin).begin, row_reads(s, rows.end - 1).end};
}

patch patch_take(const conv_shape *s, range *pixels, int64_t limit) {
  int64_t width = s->x.output, row = pixels->begin / width, x = pixels->begin % width;
  int64_t count = min_i64(range_size(*pixels), limit), y = row % s->y.output;
  patch p = {row / s->y.output, {y, y + 1}, {x, min_i64(x + count, width)}};
  if (x == 0 && count >= 2 * width)
    p.y.end = min_i64(y + count / width, s->y.output);
  pixels->begin += patch_pixels(p);
  return p;
}

patch patch_largest(const conv_shape *s, int64_t limit) {
  return patch_take(s, &(range){0, conv_output_pixels(s)}, limit);
}

input_cells patch_reads(const conv_shape *s, patch p) {
  int64_t z = p.plane % s->z.output;
  return (input_cells){p.plane / s->z.output, conv_axis_reads(&s->z, (range){z, z + 1}),
                       conv_axis_reads(&s->y, p.y), conv_axis_reads(&s->x, p.x)};
}

static bool is_inside(const window_axis *a, range cells) {
  return cells.begin >= 0 && cells.end <= a->input;
}

bool cells_are_inside(const conv_shape *s, input_cells cells) {
  return is_inside(&s->z, cells.z) && is_inside(&s->y, cells.y) && is_inside(&s->x, cells.x);
}

double cells_elements(const conv_shape *s, input_cells cells) {
  return (double)range_size(cells.z) * (double)range_size(cells.y) * (double)range_size(cells.x) *
         (double)s->in_channels;
}

static const char *pixel_address(const conv_shape *s, const tensor *input, int64_t image, int64_t z,
                                 int64_t y, int64_t x) {
  if (conv_reads_images(s, &input->info))
    return tensor_at(input,
                     image * input->strides[0] + y * input->strides[1] + x * input->strides[2]);
  int64_t pixel = ((image * s->z.input + z) * s->y.input + y) * s->x.input + x;
  return tensor_at(input, pixel * tensor_pixel_stride(input));
}

input_box box_in_place(const conv_shape *s, const tensor *input, input_cells cells) {
  ptrdiff_t x_step = tensor_pixel_stride(input) * (ptrdiff_t)linnet_dtype_size(input->info.dtype);
  return (input_box){
      pixel_address(s, input, cells.image, cells.z.begin, cells.y.begin, cells.x.begin),
      x_step * s->x.input * s->y.input, x_step * s->x.input, x_step};
}

static void copy_line(const void *context, const staged_line *line) {
  (void)context;
  size_t size = line->pixel_size;
  char *to = (char *)memset(line->to, 0, line->before * size) + line->before * size;
  if (line->from_step == size)
    memcpy(to, line->from, line->count * size);
  for (size_t i = 0; line->from_step != size && i < line->count; i++)
    memcpy(to + i * size, line->from + i * line->from_step, size);
  memset(to + line->count * size, 0, line->after * size);
}

input_box box_staged(const conv_shape *s, const tensor *input, input_cells cells, void *scratch) {
  return box_staged_by(s, input, cells, scratch, &(stager){copy_line, NULL, 1});
}

typedef struct {
  const move_kernels *move;
  ptrdiff_t channel_step;
} interleaving;

static void interleave_line(const void *context, const staged_line *line) {
  const interleaving *how = context;
  size_t size = line->pixel_size;
  char *to = (char *)memset(line->to, 0, line->before * size) + line->before * size;
  how->move->copy(&(plane){to, (ptrdiff_t)size, sizeof(float)},
                  &(plane){(char *)line->from, (ptrdiff_t)line->from_step, how->channel_step},
                  line->count, size / sizeof(float), sizeof(float));
  memset(to + line->count * size, 0, line->after * size);
}

input_box box_staged_densely(const conv_shape *s, const tensor *input, input_cells cells,
                             void *scratch, const move_kernels *move) {
  if (!move || tensor_has_layout(input, LAYOUT_PIXELS))
    return box_staged(s, input, cells, scratch);
  interleaving how = {move, input->strides[3] * (ptrdiff_t)sizeof(float)};
  return box_staged_by(s, input, cells, scratch, &(stager){interleave_line, &how, 1});
}

input_box box_staged_by(const conv_shape *s, const tensor *input, input_cells cells, void *scratch,
                        const stager *how) {
  size_t element = linnet_dtype_size(input->info.dtype), width = (size_t)range_size(cells.x);
  range x = {max_i64(cells.x.begin, 0), min_i64(cells.x.end, s->x.input)};
  staged_line line = {scratch, input->data, (size_t)s->in_channels * element,
                      (size_t)tensor_pixel_stride(input) * element};
  ptrdiff_t pixel = (ptrdiff_t)(line.pixel_size * how->growth), length = (ptrdiff_t)width * pixel;
  for (int64_t z = cells.z.begin; z < cells.z.end; z++) {
    for (int64_t y = cells.y.begin; y < cells.y.end; y++, line.to += length) {
      bool exists = x.begin < x.end && z >= 0 && z < s->z.input && y >= 0 && y < s->y.input;
      if (exists)
        line.from = pixel_address(s, input, cells.image, z, y, x.begin);
      line.before = exists ? (size_t)(x.begin - cells.x.begin) : 0;
      line.count = exists ? (size_t)range_size(x) : 0;
      line.after = width - line.before - line.count;
      how->stage(how->context, &line);
    }
  }
  return (input_box){scratch, length * range_size(cells.y), length, pixel};
}

matrix_rows patch_rows(const conv_shape *s, patch p, input_box box, size_t depth, bool merged,
                       ptrdiff_t *taps) {
  size_t count = 0;
  for (int64_t z = 0; z < s->z.size; z++)
    for (int64_t y = 0; y < s->y.size; y++)
      for (int64_t x = 0; x < (merged ? 1 : s->x.size); x++)
        taps[count++] = z * s->z.dilation * box.z_step + y * s->y.dilation * box.y_step +
                        x * s->x.dilation * box.x_step;
  return (matrix_rows){.first = box.first,
                       .count = (size_t)patch_pixels(p),
                       .step = s->x.stride * box.x_step,
                       .line_length = (size_t)range_size(p.x),
                       .line_step = s->y.stride * box.y_step,
                       .taps = taps,
                       .tap_count = count,
                       .depth = depth};
}
