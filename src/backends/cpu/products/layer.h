/* What the float steps that multiply by weights have in common: their operands, their packed
   weights, and the following nodes that they apply to their results. */
#ifndef LINNET_BACKENDS_CPU_LAYER_H
#define LINNET_BACKENDS_CPU_LAYER_H

#include "backends/cpu/elementwise/epilogue.h"
#include "backends/cpu/kernels/finish.h"
#include "backends/cpu/products/patch.h"

/* The step's inputs. The epilogue's own follow these. */
enum { LAYER_INPUT, LAYER_WEIGHTS, LAYER_BIAS, LAYER_RESIDUAL, LAYER_INPUT_COUNT };

/* A step with constant weights may take its input's later channels from a second value. */
enum { LAYER_SECOND_PART = LAYER_WEIGHTS };

/* The first member of each such step's state. */
typedef struct {
  conv_shape shape;
  int64_t row_pixels;        /* output pixels in a row of the step's grid */
  const float *weights;      /* packed; NULL if they come as an input */
  bool takes_short_residual; /* set by a step whose kernel can */
  size_t residual_shortfall;
  bool lacks_channel_axis; /* as the product with a vector does */
  float low, high;
  epilogue epilogue;
} layer;

/* Whether the step's grid can be the rows of a [N, H, W, C] output, so that it can join a chain. */
bool layer_has_image_rows(const conv_shape *shape, const node *n);

/* Completes the layer and the step, absorbs the nodes that follow `n`, and adds the step. The
   recipe packs the node's weights: once if they are constant, and otherwise in a step of its own.
   Without one, the step reads them as they are. The step may set its input or the two parts of
   that, its rows and its `needs`; by default they follow the shape. */
linnet_status layer_add_step(compiler *c, node *n, layer *l, const form_recipe *recipe, step s);

/* Sets what the step has not of its rows, their grain and its `needs`, and its channels. */
void layer_set_grid(step *s, layer *l, const node *n);

/* Absorbs a relu or a clamp that follows `*result`, if there is one, and takes its bounds. */
linnet_status layer_absorb_clamp(compiler *c, value **result, float *low, float *high);

/* Whether an addend varies along the sum's last axis, and along no other. */
bool value_is_per_channel(const value *addend, const value *sum);

/* The part of `needs` for every input but the first. */
range layer_side_input_needs(const step *s, int input, range rows);

static inline const float *layer_weights(const layer *l, const tile *t) {
  return l->weights ? l->weights : t->inputs[LAYER_WEIGHTS].data;
}

static inline range layer_pixels(const layer *l, const tile *t) {
  return (range){t->rows.begin * l->row_pixels, t->rows.end * l->row_pixels};
}

/* For the output from this pixel on. */
float_finish layer_finish(const layer *l, const tile *t, int64_t pixel);

/* Applies the epilogue to the tile's channels of pixels that were just written. */
void layer_apply_epilogue(const layer *l, const tile *t, range pixels);

#endif
