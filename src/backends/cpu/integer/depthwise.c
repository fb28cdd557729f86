/* Integer depthwise convolution: lays the weights out for interleaved rows, and calls the kernel
   for one or two output rows at a time. */
#include "backends/cpu/integer/parts.h"

#include "backends/cpu/kernels/integer_depthwise.h"

typedef struct {
  integer_part part;
  const integer_depthwise_kernels *kernels;
  depthwise_plan plan;
  int64_t rows_together; /* two where the interleaved rows reach that far */
  int64_t group_rows, block_channels;
} depthwise_part;

static void multiply(const integer_part *part, const integer_work *w) {
  const depthwise_part *d = (const depthwise_part *)part;
  const conv_shape *s = &part->shape;
  const patch p = w->patch;
  ptrdiff_t pixel_step = tensor_pixel_stride(w->input), row_step = s->x.input * pixel_step;
  int64_t z = p.plane % s->z.output;
  range slices = window_taps_within(&s->z, z, (range){0, s->z.input});
  int64_t slice = p.plane / s->z.output * s->z.input + window_cell(&s->z, z, slices.begin);
  integer_depthwise_job job = {.plan = &d->plan,
                               .pixel_step = pixel_step,
                               .row_step = row_step * s->y.dilation,
                               .slice_step = row_step * s->y.input * s->z.dilation,
                               .first_slice = (size_t)slices.begin,
                               .end_slice = (size_t)slices.end,
                               .input_width = s->x.input,
                               .first_column = p.x.begin * s->x.stride - s->x.before,
                               .coding = w->coding,
                               .pixels = (size_t)range_size(p.x),
                               .first_channel = (size_t)w->channels.begin,
                               .end_channel = (size_t)w->channels.end,
                               .finish = w->finish,
                               .output_row_pixels = range_size(p.x),
                               .scratch = w->scratch};
  for (int64_t y = p.y.begin; y < p.y.end; y += d->rows_together) {
    job.output_rows = (size_t)min_i64(d->rows_together, p.y.end - y);
    window_axis reach = s->y;
    reach.size += ((int64_t)job.output_rows - 1) * s->y.stride;
    range taps = window_taps_within(&reach, y, (range){0, s->y.input});
    int64_t row = slice * s->y.input + window_cell(&s->y, y, taps.begin);
    job.input = (const char *)w->input->data +
                (range_size(taps) > 0 && range_size(slices) > 0 ? row * row_step : 0);
    job.first_row = (size_t)taps.begin;
    job.end_row = (size_t)taps.end;
    d->kernels->convolve(&job);
    job.finish.output += d->rows_together * job.output_row_pixels * job.finish.output_step;
  }
}

/* The weights less their zero points, as [tap][channel]. Sets their sums too. */
static linnet_status center_weights(compiler *c, integer_part *part, const value *weights,
                                    weight_layout places, int16_t **centered) {
  const conv_shape *s = &part->shape;
  const uint8_t *plain = value_data(weights);
  if (!plain)
    return budget_exhausted(c->arena->budget, c->err);
  TRY_NEW(*centered, c->arena, s->out_channels * conv_taps(s), c->err);
  int16_t number_of[UINT8_MAX + 1];
  for (int byte = 0; byte <= UINT8_MAX; byte++)
    number_of[byte] = (int16_t)element_get_integer(weights->info.dtype, &(uint8_t){byte}, 0);
  const linnet_quantization q = weights->info.quantization;
  int16_t *weight = *centered;
  for (int64_t tap = 0; tap < conv_taps(s); tap++) {
    const uint8_t *bytes = plain + weight_tap_offset(&places, tap);
    for (int64_t channel = 0; channel < s->out_channels; channel++, weight++) {
      *weight = (int16_t)(number_of[bytes[channel * places.column_step]] -
                          quantization_zero_point(&q, channel));
      part->weight_sums[channel] += *weight;
    }
  }
  return LINNET_OK;
}

/* A centered weight may be too large for a byte. It is then the sum of several, in more taps. */
static int64_t count_addends(const int16_t *centered, int64_t count) {
  int64_t addends = 1;
  for (int64_t i = 0; i < count; i++)
    while (centered[i] > addends * INT8_MAX || centered[i] < addends * INT8_MIN)
      addends++;
  return addends;
}

/* Puts one tap of each channel among the weights of the output row that starts at `first_row`. */
static void place_tap(const depthwise_part *d, const int16_t *centered, int64_t tap,
                      int64_t first_row, uint32_t *words) {
  const conv_shape *s = &d->part.shape;
  int64_t slice_taps = (int64_t)d->plan.row_groups * s->x.size, bits = 32 / d->group_rows;
  int64_t row = first_row + tap / s->x.size % s->y.size, shift = row % d->group_rows * bits;
  int64_t first_slot = tap / (s->x.size * s->y.size) * slice_taps +
                       row / d->group_rows * s->x.size + tap % s->x.size;
  int64_t highest = (1 << (bits - 1)) - 1, slot_step = s->z.size * slice_taps * d->block_channels;
  uint32_t mask = (1U << bits) - 1;
  centered += tap * s->out_channels;
  words += first_slot * d->block_channels;
  for (int64_t first = 0; first < s->out_channels; first += d->block_channels) {
    int64_t lanes = min_i64(d->block_channels, s->out_channels - first);
    for (int64_t lane = 0; lane < lanes; lane++) {
      int64_t rest = centered[first + lane], at = lane;
      for (; rest > highest || rest < ~highest; at += slot_step) {
        int64_t addend = clamp_i64(rest, ~highest, highest);
        words[at] |= ((uint32_t)addend & mask) << shift;
        rest -= addend;
      }
      words[at] |= ((uint32_t)rest & mask) << shift;
    }
    words += d->plan.block_words;
  }
}

static linnet_status pack_weights(compiler *c, depthwise_part *d, const int16_t *centered) {
  const conv_shape *s = &d->part.shape;
  depthwise_plan *plan = &d->plan;
  int64_t addends =
      d->group_rows == 4 ? count_addends(centered, s->out_channels * conv_taps(s)) : 1;
  size_t groups = plan->slices * plan->row_groups;
  plan->tap_count = groups * (size_t)(addends * s->x.size);
  size_t *taps;
  TRY_NEW(taps, c->arena, (int64_t)plan->tap_count, c->err);
  for (size_t tap = 0; tap < plan->tap_count; tap++)
    taps[tap] = tap / (size_t)s->x.size % groups * plan->staged_columns +
                tap % (size_t)s->x.size * (size_t)s->x.dilation;
  plan->taps = taps;

  int64_t row_words = (int64_t)plan->tap_count * d->block_channels;
  int64_t block_words = d->rows_together * row_words;
  int64_t count = ceil_div(s->out_channels, d->block_channels) * block_words;
  uint32_t *words;
  TRY_NEW(words, c->arena, count, c->err);
  plan->weights = words;
  plan->block_words = (size_t)block_words;
  for (int64_t row = 0; row < d->rows_together; row++)
    for (int64_t tap = 0; tap < conv_taps(s); tap++)
      place_tap(d, centered, tap, row * s->y.stride, words + row * row_words);
  d->part.weight_bytes = (size_t)count * sizeof *words;
  return LINNET_OK;
}

static void plan_staging(depthwise_part *d) {
  enum { STAGED_BYTES = 16 << 10, FEWEST_PIXELS = 16 };
  const conv_shape *s = &d->part.shape;
  int64_t groups = ceil_div(s->y.size, d->group_rows), reach = (s->x.size - 1) * s->x.dilation + 1;
  int64_t column_bytes = s->z.size * groups * d->block_channels * (int64_t)sizeof(uint32_t);
  int64_t most = max_i64(STAGED_BYTES / column_bytes / s->x.stride, FEWEST_PIXELS);
  int64_t stretch =
      round_up(ceil_div(s->x.output, ceil_div(s->x.output, most)), DEPTHWISE_PIXEL_GRAIN);
  int64_t columns = (stretch - 1) * s->x.stride + reach;
  d->plan = (depthwise_plan){s->x.stride, (size_t)groups, (size_t)stretch, (size_t)columns,
                             (size_t)reach};
  d->plan.slices = (size_t)s->z.size;
  d->plan.run = s->x.stride == 1 && s->x.dilation == 1 ? (size_t)s->x.size : 0;
  d->part.scratch_size = (size_t)(columns * column_bytes);
  bool has_spare_rows = groups * d->group_rows >= s->y.size + s->y.stride;
  d->rows_together = has_spare_rows && s->y.dilation == 1 && s->y.output > 1 ? 2 : 1;
}

linnet_status depthwise_part_create(compiler *c, const integer_layer *l, const conv_shape *shape,
                                    const value *weights, weight_layout places,
                                    const integer_part **part) {
  enum { PATCH_BYTES = 16 << 10 };
  const integer_matrix_kernels *matrix = cpu_kernels(c)->integer_matrix;
  depthwise_part *d;
  TRY_NEW(d, c->arena, 1, c->err);
  *d = (depthwise_part){{"integer depthwise", *shape, multiply},
                        cpu_kernels(c)->integer_depthwise,
                        .group_rows = 4 / (int64_t)matrix->operand_size,
                        .block_channels = 4 * (int64_t)matrix->matrix.lanes};
  plan_staging(d);
  d->part.patch_limit =
      round_up(ceil_div(PATCH_BYTES, shape->out_channels), d->rows_together * shape->x.output);
  if (shape->y.output == 1)
    d->part.patch_limit = min_i64(d->part.patch_limit, l->most_pixels);
  d->part.channel_grain = d->block_channels;
  d->part.row_grain = d->rows_together;

  int16_t *centered = NULL;
  TRY(integer_part_allocate(c, &d->part));
  TRY(center_weights(c, &d->part, weights, places, &centered));
  integer_part_set_offsets(l, &d->part, (range){0, shape->out_channels});
  *part = &d->part;
  return pack_weights(c, d, centered);
}
