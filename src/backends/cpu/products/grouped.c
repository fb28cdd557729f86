/* Convolution in groups of 2, 4 or 8 channels, as in ResNeXt and RegNet, which would leave most of
   a matrix tile empty. */
#include "backends/cpu/kernels/grouped.h"

#include "backends/cpu/kernels/matrix.h"
#include "backends/cpu/products/convolution.h"

/* A patch's input and output should stay in L2 from one vector of channels to the next. */
enum { PATCH_FLOATS = 16 << 10, FEWEST_PIXELS = 112 };

typedef struct {
  int64_t channels, taps, width, lanes;
} packing;

typedef struct {
  layer layer;
  packing packing;
  grouped_function *kernel;
  int64_t patch_limit;
  size_t staging_offset; /* in the scratch memory, after the taps */
} grouped;

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  const float *from = plain;
  float *to = form;
  for (int64_t first = 0; first < p->channels; first += p->lanes)
    for (int64_t tap = 0; tap < p->taps; tap++)
      for (int64_t k = 0; k < p->width; k++)
        for (int64_t c = first; c < first + p->lanes; c++)
          *to++ = c < p->channels
                      ? from[((c ^ k) * p->taps + tap) * p->width + (c & (p->width - 1))]
                      : 0;
}

static linnet_status run(const step *s, const tile *t) {
  const grouped *g = s->state;
  const conv_shape *shape = &g->layer.shape;
  const tensor *input = &t->inputs[LAYER_INPUT];
  int64_t channel = t->channels.begin;
  grouped_job job = {.weights =
                         layer_weights(&g->layer, t) + channel * g->packing.taps * g->packing.width,
                     .channels = (size_t)range_size(t->channels)};
  for (range pixels = layer_pixels(&g->layer, t); pixels.begin < pixels.end;) {
    int64_t first = pixels.begin;
    patch p = patch_take(shape, &pixels, g->patch_limit);
    input_cells cells = patch_reads(shape, p);
    input_box box = cells_are_inside(shape, cells)
                        ? box_in_place(shape, input, cells)
                        : box_staged(shape, input, cells, (char *)t->scratch + g->staging_offset);
    box.first += channel * (int64_t)sizeof(float);
    job.windows = patch_rows(shape, p, box, 0, false, t->scratch);
    job.finish = finish_at(layer_finish(&g->layer, t, first), 0, channel);
    g->kernel(&job);
    layer_apply_epilogue(&g->layer, t, (range){first, pixels.begin});
  }
  return LINNET_OK;
}

static grouped_function *kernel_for(const cpu_isa *isa, const conv_shape *s) {
  for (int i = 0; i < GROUPED_WIDTHS; i++)
    if (s->in_channels == s->groups * (2 << i) && s->out_channels == s->in_channels)
      return isa->grouped->by_width[i];
  return NULL;
}

bool conv_has_narrow_groups(const cpu_isa *isa, const conv_shape *s) {
  return s->groups > 1 && kernel_for(isa, s);
}

linnet_status grouped_compile(compiler *c, node *n, const conv_shape *shape) {
  grouped *g;
  TRY_NEW(g, c->arena, 1, c->err);
  int64_t channels = shape->in_channels, lanes = (int64_t)cpu_kernels(c)->matrix->lanes;
  packing p = {channels, conv_taps(shape), channels / shape->groups, lanes};
  *g = (grouped){{.shape = *shape},
                 p,
                 kernel_for(cpu_kernels(c), shape),
                 max_i64(PATCH_FLOATS / channels, FEWEST_PIXELS),
                 (size_t)round_up(p.taps * (int64_t)sizeof(ptrdiff_t), MEMORY_ALIGNMENT)};
  double staged = cells_elements(shape, patch_reads(shape, patch_largest(shape, g->patch_limit)));
  size_t floats = (size_t)(round_up(channels, lanes) * p.taps * p.width);
  form_recipe recipe = {floats * sizeof(float), &g->packing, sizeof p, pack};
  step s = {.kernel = "narrow groups",
            .run = run,
            .scratch_size = g->staging_offset + (size_t)staged * sizeof(float),
            .channel_grain = lanes};
  return layer_add_step(c, n, &g->layer, &recipe, s);
}
