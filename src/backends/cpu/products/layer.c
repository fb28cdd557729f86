#include "backends/cpu/products/layer.h"

#include <math.h>
#include <string.h>

#include "ops/ops.h"

bool layer_has_image_rows(const conv_shape *shape, const node *n) {
  return node_output(n, 0)->rank == 4 && shape->y.output > 1;
}

/* The follower of a value, if it is of this operator and keeps the value's shape and type. */
static node *follower_like(const compiler *c, const value *v, const op *o) {
  node *n = compiler_follower(c, v);
  return n && n->op == o && node_is_float32(n) && info_same_shape(node_output(n, 0), &v->info)
             ? n
             : NULL;
}

bool value_is_per_channel(const value *addend, const value *sum) {
  const tensor_info *info = &addend->info;
  int64_t channels = sum->info.dims[sum->info.rank - 1];
  return info->rank > 0 && info->dims[info->rank - 1] == channels &&
         info_elements(info) == channels;
}

static bool is_per_element(const value *addend, const value *sum) {
  return info_same_shape(&addend->info, &sum->info);
}

/* Absorbs the addition of something that `fits`, unless the finish has such an addend already. */
static linnet_status absorb_addition(compiler *c, value **result, value **addend,
                                     bool (*fits)(const value *addend, const value *sum)) {
  node *n = follower_like(c, *result, &op_binary);
  if (*addend || !n || ((const linnet_binary *)n->descriptor)->function != LINNET_ADD)
    return LINNET_OK;
  value *other = node_value(n, node_value(n, 0) == *result);
  if (other == *result || !fits(other, *result))
    return LINNET_OK;
  *addend = other;
  *result = n->outputs[0];
  return compiler_absorb(c, n);
}

static bool only_appends_zero_channels(const node *n) {
  const linnet_pad *pad = n->descriptor;
  int last = node_input(n, 0)->rank - 1;
  for (int axis = 0; axis <= last; axis++)
    if (pad->before[axis] != 0 || (axis < last ? pad->after[axis] != 0 : pad->after[axis] < 0))
      return false;
  return pad->mode == LINNET_PAD_CONSTANT && pad->value == 0;
}

/* Where a block widens, its shortcut is often padded with channels of zeros, which need no
   adding. */
static linnet_status absorb_residual_padding(compiler *c, value **residual, layer *l) {
  node *n = value_made_by(*residual, &op_pad);
  if (!l->takes_short_residual || !compiler_can_absorb(c, n) || !value_only_user(*residual) ||
      !node_is_float32(n) || !only_appends_zero_channels(n))
    return LINNET_OK;
  *residual = node_value(n, 0);
  const tensor_info *info = &(*residual)->info;
  l->residual_shortfall = (size_t)(l->shape.out_channels - info->dims[info->rank - 1]);
  return compiler_absorb(c, n);
}

linnet_status layer_absorb_clamp(compiler *c, value **result, float *low, float *high) {
  node *n = compiler_follower(c, *result);
  bool is_alike = n && n->op == &op_unary && info_same_type(node_output(n, 0), &(*result)->info);
  const linnet_unary *unary = is_alike ? n->descriptor : NULL;
  if (unary && unary->function == LINNET_RELU) {
    *low = 0;
  } else if (unary && unary->function == LINNET_CLAMP && unary->alpha <= unary->beta) {
    *low = (float)unary->alpha;
    *high = (float)unary->beta;
  } else {
    return LINNET_OK;
  }
  *result = n->outputs[0];
  return compiler_absorb(c, n);
}

static linnet_status run_recipe(const step *s, const tile *t) {
  const form_recipe *recipe = s->state;
  recipe->make(recipe->parameters, t->inputs[0].data, t->outputs[0].data);
  return LINNET_OK;
}

/* Replaces the weights by their packed form: a temporary value, or nothing if they are constant. */
static linnet_status pack_weights(compiler *c, layer *l, const form_recipe *recipe,
                                  value **weights) {
  value *plain = *weights;
  *weights = NULL;
  if (plain->constant)
    return compiler_derive(c, plain, recipe, (const void **)&l->weights);

  form_recipe *kept;
  TRY_NEW(kept, c->arena, 1, c->err);
  *kept = *recipe;
  kept->parameters = arena_copy(c->arena, recipe->parameters, recipe->parameters_size);
  if (!kept->parameters)
    return budget_exhausted(c->arena->budget, c->err);
  tensor_info info = {
      .dtype = LINNET_FLOAT32, .rank = 1, .dims = {(int64_t)(recipe->size / sizeof(float))}};
  TRY(compiler_temporary(c, &info, weights));
  return compiler_add_step(c, &(step){.kernel = "pack weights",
                                      .state = kept,
                                      .run = run_recipe,
                                      READS({plain, LAYOUT_DENSE}),
                                      WRITES({*weights, LAYOUT_DENSE})});
}

range layer_side_input_needs(const step *s, int input, range rows) {
  const layer *l = s->state;
  if (input >= LAYER_INPUT_COUNT)
    return epilogue_needs(&l->epilogue, input - LAYER_INPUT_COUNT, rows);
  return input == LAYER_RESIDUAL ? rows : (range){0, 1};
}

static range window_needs(const step *s, int input, range rows) {
  const layer *l = s->state;
  return input == LAYER_INPUT ? conv_rows_read(&l->shape, rows)
                              : layer_side_input_needs(s, input, rows);
}

void layer_set_grid(step *s, layer *l, const node *n) {
  enum { GRAIN_PIXELS = 12 };
  bool by_image_rows = layer_has_image_rows(&l->shape, n);
  l->row_pixels = by_image_rows ? l->shape.x.output : 1;
  s->channels = l->shape.out_channels;
  if (s->rows)
    return;
  s->rows = conv_output_pixels(&l->shape) / l->row_pixels;
  if (!s->row_grain)
    s->row_grain = ceil_div(GRAIN_PIXELS, l->row_pixels);
  if (!s->needs && by_image_rows)
    s->needs = window_needs;
}

linnet_status layer_add_step(compiler *c, node *n, layer *l, const form_recipe *recipe, step s) {
  operand inputs[LAYER_INPUT_COUNT + MAX_EPILOGUE_INPUTS] = {
      [LAYER_INPUT] = s.inputs ? s.inputs[0] : (operand){node_value(n, 0), LAYOUT_PIXELS},
      [LAYER_WEIGHTS] = {node_value(n, 1), LAYOUT_ANY},
      [LAYER_BIAS] = {node_value(n, 2), LAYOUT_DENSE},
      [LAYER_RESIDUAL] = {NULL, LAYOUT_PIXELS}};
  if (recipe) {
    TRY(pack_weights(c, l, recipe, &inputs[LAYER_WEIGHTS].value));
    s.weight_bytes = recipe->size;
  }
  if (s.input_count == 2)
    inputs[LAYER_SECOND_PART] = s.inputs[1];

  value *result = n->outputs[0];
  l->lacks_channel_axis = n->op == &op_matmul && node_input(n, 1)->rank == 1;
  l->low = -INFINITY;
  l->high = INFINITY;
  if (!l->lacks_channel_axis) {
    TRY(absorb_addition(c, &result, &inputs[LAYER_BIAS].value, value_is_per_channel));
    TRY(absorb_addition(c, &result, &inputs[LAYER_RESIDUAL].value, is_per_element));
    TRY(absorb_residual_padding(c, &inputs[LAYER_RESIDUAL].value, l));
    TRY(layer_absorb_clamp(c, &result, &l->low, &l->high));
    TRY(epilogue_absorb(c, result, &l->epilogue));
    result = l->epilogue.output;
    memcpy(inputs + LAYER_INPUT_COUNT, l->epilogue.inputs, sizeof l->epilogue.inputs);
  }

  layer_set_grid(&s, l, n);
  s.state = l;
  s.inputs = inputs;
  s.input_count = LAYER_INPUT_COUNT + l->epilogue.input_count;
  s.outputs = &(operand){result, l->lacks_channel_axis ? LAYOUT_DENSE : LAYOUT_PIXELS};
  s.output_count = 1;
  if (s.multiplies == 0)
    s.multiplies = op_work(n);
  return compiler_add_step(c, &s);
}

float_finish layer_finish(const layer *l, const tile *t, int64_t pixel) {
  const tensor *residual = &t->inputs[LAYER_RESIDUAL];
  float_finish finish = {.output = t->outputs[0].data,
                         .output_step =
                             l->lacks_channel_axis ? 1 : tensor_pixel_stride(&t->outputs[0]),
                         .bias = t->inputs[LAYER_BIAS].data,
                         .residual = residual->data,
                         .residual_step = residual->data ? tensor_pixel_stride(residual) : 0,
                         .residual_shortfall = l->residual_shortfall,
                         .low = l->low,
                         .high = l->high};
  return finish_at(finish, pixel, 0);
}

void layer_apply_epilogue(const layer *l, const tile *t, range pixels) {
  if (!l->epilogue.formula)
    return;
  int64_t stride = tensor_pixel_stride(&t->outputs[0]);
  float *block = (float *)t->outputs[0].data + pixels.begin * stride + t->channels.begin;
  epilogue_apply(&l->epilogue, t->inputs + LAYER_INPUT_COUNT, block, stride, pixels, t->channels);
}
