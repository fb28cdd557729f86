/* Quantizes floats to uint8 by their own range, and gives the scale and the zero point too. */
#include "ops/dynamic_quantization.h"
#include "ops/walk.h"

enum { STORED, SCALE, ZERO_POINT };

static linnet_status dynamic_quantize_type(const node *n, tensor_info *out, linnet_error *err) {
  TRY(real_type(n, out, err));
  for (int i = 0; i < n->output_count; i++)
    type_set(&out[i], i == SCALE ? LINNET_FLOAT32 : LINNET_UINT8);
  return LINNET_OK;
}

static void dynamic_quantize_partial_shape(const node *n, tensor_info *out) {
  shape_copy(&out[STORED], node_input(n, 0));
  for (int i = SCALE; i < n->output_count; i++)
    out[i].rank = 0;
}

static linnet_status dynamic_quantize_shape(const node *n, tensor_info *out, linnet_error *err) {
  (void)err;
  dynamic_quantize_partial_shape(n, out);
  return LINNET_OK;
}

static float float_at(const tensor *x, int64_t index) {
  return (float)element_get_real(&x->info, x->data, index);
}

static linnet_status dynamic_quantize_eval(const evaluation *e) {
  const tensor *x = e->inputs;
  int64_t count = info_elements(&x->info);
  float least = 0, greatest = 0;
  for (int64_t i = 0; i < count && !isnan(least); i++) {
    float number = float_at(x, i);
    least = number >= least ? least : number;
    greatest = fmaxf(number, greatest);
  }
  dynamic_quantization q = dynamic_quantization_or_nan(LINNET_QUANTIZE_TENSOR, least, greatest);
  for (int64_t i = 0; i < count; i++)
    element_set_integer(LINNET_UINT8, e->outputs[STORED].data, i,
                        isfinite(q.inverse_scale) ? dynamic_quantize(&q, float_at(x, i))
                                                  : q.zero_point);
  if (optional_output(e, SCALE))
    element_set(LINNET_FLOAT32, e->outputs[SCALE].data, 0, q.scale);
  optional_output_set(e, ZERO_POINT, 0, q.zero_point);
  return LINNET_OK;
}

const op op_dynamic_quantize = {
    .name = "dynamic_quantize",
    .required_inputs = 1,
    .extra_outputs = 2,
    .type = dynamic_quantize_type,
    .shape = dynamic_quantize_shape,
    .partial_shape = dynamic_quantize_partial_shape,
    .eval = dynamic_quantize_eval,
};
