/* Runs a resampler. resampler_plan.c makes one. */
#include "backends/cpu/images/resampler.h"

#include <string.h>

plane plane_of(const tensor *t, int axis, int64_t offset) {
  ptrdiff_t size = (ptrdiff_t)linnet_dtype_size(t->info.dtype);
  return (plane){tensor_at(t, offset), axis > 0 ? t->strides[axis - 1] * size : 0,
                 t->strides[axis] * size};
}

/* An input row as dense pixels, of which the first `reach` bytes may be read. If it is not so in
   place, it is copied to packed row number `slot`. */
static inline const void *input_row(const resampler_pass *pass, int64_t y, size_t slot,
                                    size_t reach) {
  const resampler *r = pass->resampler;
  size_t width = r->across.taps.input_size, pixel_bytes = r->input_pixel_bytes;
  strided row = {pass->input.data + y * pass->input.row_stride, pass->input.pixel_stride};
  bool is_dense = row.stride == (ptrdiff_t)pixel_bytes;
  if (is_dense && width * pixel_bytes >= reach)
    return row.data;
  strided packed = {pass->scratch + r->offsets.packed + slot * r->packed_stride,
                    (ptrdiff_t)pixel_bytes};
  r->gather->copy(packed, row, is_dense ? 1 : width, is_dense ? width * pixel_bytes : pixel_bytes);
  return packed.data;
}

/* Copying */

static void copy_pixels(const resampler_pass *pass, int64_t y, strided out) {
  const resampler *r = pass->resampler;
  strided row = {pass->input.data + r->down.taps.spans[y].first * pass->input.row_stride,
                 pass->input.pixel_stride};
  r->gather->copy_chosen(out, row, r->sources, r->across.taps.output_size, r->input_pixel_bytes);
}

static void copy_row(const resampler_pass *pass, int64_t y, void *out) {
  const resampler *r = pass->resampler;
  if (r->sources) {
    copy_pixels(pass, y, (strided){out, (ptrdiff_t)r->output_pixel_bytes});
    return;
  }
  const void *row = input_row(pass, r->down.taps.spans[y].first, 0, r->shortest_row_bytes);
  bool has_words = r->input_pixel_bytes % sizeof(int32_t) == 0;
  (has_words ? r->gather->pick_words : r->gather->pick_bytes)(&r->picks, row, out);
}

/* Blending. Sums start from -0, the only number that changes nothing when it is added. */

static void blend_across(const resampler *r, const row_blend *blend, void *out) {
  if (r->picks.block_count)
    r->kernels->picks_from[r->across_type](blend, &r->picks, out);
  else
    r->kernels->pixels_from[r->across_type](blend, &r->across.taps, (size_t)r->job.channels, out);
}

/* A blend that leaves one row as it is. */
static row_blend whole_row(const void *const *row) {
  static const float one = 1;
  return (row_blend){row, &one, 1, -0.0f};
}

static inline void add_border_across(const resampler *r, char *floats, float border_value) {
  size_t channels = (size_t)r->job.channels;
  for (size_t i = 0; i < r->across.bordering_count; i++) {
    size_t pixel = (size_t)r->across.bordering[i];
    for (size_t index = pixel * channels; index < (pixel + 1) * channels; index++) {
      float sum;
      memcpy(&sum, floats + index * sizeof sum, sizeof sum);
      sum += r->across.border_weights[pixel] * border_value;
      memcpy(floats + index * sizeof sum, &sum, sizeof sum);
    }
  }
}

/* The blend that makes output row `y`, in the output's units. Its rows are yet to be filled in. */
static inline row_blend blend_for(const resampler *r, int64_t y, const void **rows) {
  const tap_table *down = &r->down.taps;
  float border_weight = r->down.border_weights[y];
  float border = border_weight != 0 ? border_weight * r->job.border_value : -0.0f;
  return (row_blend){rows, r->scaled_weights + (size_t)y * down->most_taps,
                     (size_t)down->spans[y].count, r->job.gain * border + r->job.bias};
}

__attribute__((always_inline)) static inline row_blend blend_of_input(const resampler_pass *pass,
                                                                      int64_t y, size_t reach) {
  const resampler *r = pass->resampler;
  const void **rows = (const void **)(pass->scratch + r->offsets.pointers);
  row_blend blend = blend_for(r, y, rows);
  for (size_t i = 0; i < blend.row_count; i++)
    rows[i] = input_row(pass, r->down.taps.spans[y].first + (int64_t)i, i, reach);
  return blend;
}

/* Where a row of floats is to be made: in place, or else for finish_floats to convert. */
static void *floats_for(const resampler_pass *pass, void *out) {
  const resampler *r = pass->resampler;
  return r->to == SAMPLE_FLOAT32 ? out : pass->scratch + r->offsets.ring;
}

static void finish_floats(const resampler *r, const void *floats, void *out) {
  row_blend blend = whole_row(&floats);
  if (floats != out)
    r->kernels->rows_to[r->to](&blend, out, r->output_length);
}

static void blend_at_once(const resampler_pass *pass, int64_t y, void *out) {
  const resampler *r = pass->resampler;
  row_blend blend = blend_of_input(pass, y, r->shortest_row_bytes);
  if (r->picks.block_count && r->to == r->from) {
    r->kernels->picks_within[r->from](&blend, &r->picks, out);
    return;
  }
  void *floats = floats_for(pass, out);
  if (r->job.across.is_unchanged)
    r->kernels->rows_from[r->from](&blend, floats, r->input_length);
  else
    blend_across(r, &blend, floats);
  finish_floats(r, floats, out);
}

static void blend_down_first(const resampler_pass *pass, int64_t y, void *out) {
  const resampler *r = pass->resampler;
  row_blend down = blend_of_input(pass, y, 0);
  void *wide = pass->scratch + r->offsets.wide, *floats = floats_for(pass, out);
  r->kernels->rows_from[r->from](&down, wide, r->input_length);
  row_blend across = whole_row((const void **)&wide);
  blend_across(r, &across, floats);
  add_border_across(r, floats, r->job.gain * r->job.border_value + r->job.bias);
  finish_floats(r, floats, out);
}

/* Input row `y` after the pass across. */
static const void *ring_row(resampler_pass *pass, int32_t y) {
  const resampler *r = pass->resampler;
  size_t place = (size_t)y & (r->ring_size - 1);
  char *result = pass->scratch + r->offsets.ring + place * r->ring_stride;
  if (pass->ring_rows[place] == y + 1)
    return result;
  pass->ring_rows[place] = y + 1;
  const void *row = input_row(pass, y, 0, r->across_type == r->from ? r->shortest_row_bytes : 0);
  row_blend blend = whole_row(&row);
  if (r->across_type != r->from) {
    void *wide = pass->scratch + r->offsets.wide;
    r->kernels->rows_from[r->from](&blend, wide, r->input_length);
    row = wide;
  }
  blend_across(r, &blend, result);
  add_border_across(r, result, r->job.border_value);
  return result;
}

static void blend_across_first(resampler_pass *pass, int64_t y, void *out) {
  const resampler *r = pass->resampler;
  const void *rows[MOST_RING_ROWS];
  row_blend blend = blend_for(r, y, rows);
  for (size_t i = 0; i < blend.row_count; i++)
    rows[i] = ring_row(pass, r->down.taps.spans[y].first + (int32_t)i);
  r->kernels->rows_to[r->to](&blend, out, r->output_length);
}

/* Rows */

void resampler_row(resampler_pass *pass, int64_t y, void *out) {
  switch (pass->resampler->order) {
  case ORDER_COPY: copy_row(pass, y, out); break;
  case ORDER_AT_ONCE: blend_at_once(pass, y, out); break;
  case ORDER_DOWN_FIRST: blend_down_first(pass, y, out); break;
  case ORDER_ACROSS_FIRST: blend_across_first(pass, y, out); break;
  }
}

/* Does as many rows as it can in groups, and gives the first that is left. */
static int64_t copy_rows_together(const resampler_pass *pass, plane output, range rows) {
  const resampler *r = pass->resampler;
  size_t size = r->input_pixel_bytes;
  bool suits = r->sources && (size == 1 || size == 4) &&
               pass->input.pixel_stride == (ptrdiff_t)size &&
               r->down.taps.output_size <= r->down.taps.input_size;
  int64_t y = rows.begin;
  for (; suits && y + ROWS_TOGETHER <= rows.end; y += ROWS_TOGETHER) {
    const char *from[ROWS_TOGETHER];
    for (int i = 0; i < ROWS_TOGETHER; i++)
      from[i] = pass->input.data + r->down.taps.spans[y + i].first * pass->input.row_stride;
    r->gather->copy_chosen_rows((strided){output.data + y * output.row_stride, output.row_stride},
                                from, r->sources, r->across.taps.output_size, size);
  }
  return y;
}

/* Whether output row `y` is a copy of the one before it. */
static bool repeats_row(const resampler *r, int64_t y) {
  return r->order == ORDER_COPY && r->down.taps.spans[y].first == r->down.taps.spans[y - 1].first;
}

static void write_dense(resampler_pass *pass, plane output, range rows) {
  const resampler *r = pass->resampler;
  bool picks_words = !r->sources && r->input_pixel_bytes % sizeof(int32_t) == 0;
  for (int64_t y = copy_rows_together(pass, output, rows); y < rows.end; y++) {
    char *out = output.data + y * output.row_stride;
    if (picks_words && y + 1 < rows.end && repeats_row(r, y + 1)) {
      const void *row = input_row(pass, r->down.taps.spans[y++].first, 0, r->shortest_row_bytes);
      r->gather->pick_words_twice(&r->picks, row, out, out + output.row_stride);
    } else if (y > rows.begin && repeats_row(r, y)) {
      memcpy(out, out - output.row_stride, r->across.taps.output_size * r->output_pixel_bytes);
    } else {
      resampler_row(pass, y, out);
    }
  }
}

/* For pixels that lie apart, as in one part of a concatenation. */
static void write_spread(resampler_pass *pass, plane output, range rows) {
  const resampler *r = pass->resampler;
  strided staged = {pass->scratch + r->offsets.staged, (ptrdiff_t)r->output_pixel_bytes};
  for (int64_t y = rows.begin; y < rows.end; y++) {
    strided out = {output.data + y * output.row_stride, output.pixel_stride};
    if (r->sources) {
      copy_pixels(pass, y, out);
    } else {
      resampler_row(pass, y, staged.data);
      r->gather->copy(out, staged, r->across.taps.output_size, r->output_pixel_bytes);
    }
  }
}

void resampler_run(const resampler *r, plane input, plane output, range rows, void *scratch) {
  resampler_pass pass = {r, input, scratch};
  if (output.pixel_stride != (ptrdiff_t)r->output_pixel_bytes)
    write_spread(&pass, output, rows);
  else if (r->halve && input.pixel_stride == output.pixel_stride)
    r->halve->run(&(halving){r->from,
                             (size_t)r->job.channels,
                             r->output_length,
                             (size_t)range_size(rows),
                             {output.data + rows.begin * output.row_stride, output.row_stride},
                             {input.data + 2 * rows.begin * input.row_stride, input.row_stride}});
  else
    write_dense(&pass, output, rows);
}
