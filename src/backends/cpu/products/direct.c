/* Convolution as a matrix product whose rows are the windows of the input. */
#include <math.h>
#include <string.h>

#include "backends/cpu/kernels/move.h"
#include "backends/cpu/products/convolution.h"
#include "backends/cpu/products/packing.h"

/* With fewer channels, looping over taps costs more than making the pixels dense. */
enum { MERGED_CHANNELS = 16 };

typedef struct {
  layer layer;
  product whole; /* of one group, before it is sliced */
  packing packing;
  bool merged;
  const move_kernels *move; /* if the input may have any strides */
  int64_t patch_limit;
  bool is_paired;
  size_t staging_offset, scaled_offset; /* in the scratch memory, after the taps */
} direct;

static bool merges_taps(const conv_shape *s) {
  return s->x.size > 1 && s->x.dilation == 1 && s->groups == 1 &&
         (s->in_channels < MERGED_CHANNELS || s->in_channels % MERGED_CHANNELS != 0);
}

static product group_product(const cpu_isa *isa, const conv_shape *s) {
  int64_t merged = merges_taps(s) ? s->x.size : 1;
  return product_choose(isa, (size_t)(conv_taps(s) / merged),
                        (size_t)(s->in_channels / s->groups * merged),
                        (size_t)(s->out_channels / s->groups));
}

static input_box find_input(const direct *d, const tile *t, patch p) {
  const conv_shape *shape = &d->layer.shape;
  const tensor *input = &t->inputs[LAYER_INPUT];
  input_cells cells = patch_reads(shape, p);
  char *staging = (char *)t->scratch + d->staging_offset;
  bool is_in_place = (!d->move || tensor_has_layout(input, LAYOUT_PIXELS)) &&
                     cells_are_inside(shape, cells) &&
                     (!d->merged || tensor_pixel_stride(input) == shape->in_channels);
  return is_in_place ? box_in_place(shape, input, cells)
                     : box_staged_densely(shape, input, cells, staging, d->move);
}

static void multiply(const direct *d, const tile *t, matrix_rows rows, int64_t first_pixel) {
  float *scaled = d->is_paired ? (float *)((char *)t->scratch + d->scaled_offset) : NULL;
  packing_multiply(&d->packing, layer_weights(&d->layer, t), rows,
                   layer_finish(&d->layer, t, first_pixel), t->channels, scaled);
  layer_apply_epilogue(&d->layer, t, (range){first_pixel, first_pixel + (int64_t)rows.count});
}

static linnet_status run_windows(const step *s, const tile *t) {
  const direct *d = s->state;
  const conv_shape *shape = &d->layer.shape;
  for (range pixels = layer_pixels(&d->layer, t); pixels.begin < pixels.end;) {
    int64_t first = pixels.begin;
    patch p = patch_take(shape, &pixels, d->patch_limit);
    size_t depth = d->whole.depth * sizeof(float);
    matrix_rows rows = patch_rows(shape, p, find_input(d, t, p), depth, d->merged, t->scratch);
    multiply(d, t, rows, first);
  }
  return LINNET_OK;
}

/* Where each output pixel reads just its own input pixel, rows and images do not matter. */
static linnet_status run_pixels(const step *s, const tile *t) {
  const direct *d = s->state;
  const float *input = t->inputs[LAYER_INPUT].data;
  int64_t stride = tensor_pixel_stride(&t->inputs[LAYER_INPUT]);
  range pixels = layer_pixels(&d->layer, t);
  for (int64_t first = pixels.begin, count; first < pixels.end; first += count) {
    /* A few rows left over would not repay another pass over the weights. */
    count = pixels.end - first < d->patch_limit * 3 / 2 ? pixels.end - first : d->patch_limit;
    multiply(d, t, product_rows(&d->whole, input + first * stride, (size_t)count, stride), first);
  }
  return LINNET_OK;
}

static bool is_padded(const window_axis *a) {
  range reads = conv_axis_reads(a, (range){0, a->output});
  return reads.begin < 0 || reads.end > a->input;
}

static size_t staging_size(const direct *d) {
  const conv_shape *s = &d->layer.shape;
  if (!d->merged && !is_padded(&s->z) && !is_padded(&s->y) && !is_padded(&s->x))
    return 0;
  return (size_t)cells_elements(s, patch_reads(s, patch_largest(s, d->patch_limit))) *
         sizeof(float);
}

bool direct_is_too_sparse(const conv_shape *s) {
  enum { ALWAYS_AFFORDABLE = 1 << 22, GROWTH = 16 };
  input_cells read = {0, conv_axis_reads(&s->z, (range){0, 1}),
                      conv_axis_reads(&s->y, (range){0, s->y.output}),
                      conv_axis_reads(&s->x, (range){0, s->x.output})};
  input_cells present = {0, {0, s->z.input}, {0, s->y.input}, {0, s->x.input}};
  return cells_elements(s, read) > fmax(ALWAYS_AFFORDABLE, GROWTH * cells_elements(s, present));
}

double direct_cost(const cpu_isa *isa, const conv_shape *shape) {
  product p = group_product(isa, shape);
  return (double)shape->groups *
         cost_with_weights(product_cost(&p, (size_t)conv_output_pixels(shape)),
                           product_whole_depth(&p) * p.columns);
}

linnet_status direct_compile(compiler *c, node *n, const conv_shape *shape, bool depth_major) {
  direct *d;
  TRY_NEW(d, c->arena, 1, c->err);
  product p = group_product(cpu_kernels(c), shape);
  d->layer.shape = *shape;
  d->whole = p;
  d->packing =
      packing_of(cpu_kernels(c), p, shape->groups, depth_major, node_value(n, 1)->constant);
  d->is_paired = d->packing.paired && conv_output_pixels(shape) >= PAIRED_FEWEST_ROWS;
  d->layer.takes_short_residual = shape->groups == 1;
  d->merged = merges_taps(shape);
  if (d->merged && conv_may_read_planes(shape, node_input(n, 0)))
    d->move = cpu_kernels(c)->move;
  d->patch_limit = (int64_t)product_block_rows(&d->packing.product);
  d->staging_offset = (size_t)round_up((int64_t)(p.taps * sizeof(ptrdiff_t)), MEMORY_ALIGNMENT);

  bool by_pixel = conv_is_pointwise(shape);
  d->scaled_offset =
      by_pixel ? 0
               : d->staging_offset + (size_t)round_up((int64_t)staging_size(d), MEMORY_ALIGNMENT);
  size_t most_rows = (size_t)min_i64(d->patch_limit * 3 / 2, conv_output_pixels(shape));
  form_recipe recipe = packing_recipe(&d->packing);
  step s = {.kernel = by_pixel ? "matrix" : "direct convolution",
            .run = by_pixel ? run_pixels : run_windows,
            READS({node_value(n, 0), d->move ? LAYOUT_ANY : LAYOUT_PIXELS}),
            .scratch_size =
                d->scaled_offset +
                (d->is_paired ? paired_scratch_size(&d->packing.product, most_rows) : 0),
            .channel_grain = (int64_t)(shape->groups == 1 ? p.tile->columns : p.columns)};
  if (d->is_paired) {
    s.kernel = by_pixel ? "paired matrix" : "paired convolution";
    s.multiplies = op_work(n) * PAIRED_MULTIPLIES;
  }
  return layer_add_step(c, n, &d->layer, &recipe, s);
}
