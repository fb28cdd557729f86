#include "ops/quantized.h"

bool byte_arithmetic_multipliers(const node *n, float multipliers[2]) {
  linnet_binary_function function = ((const linnet_binary *)n->descriptor)->function;
  const tensor_info *a = node_input(n, 0), *b = node_input(n, 1), *y = node_output(n, 0);
  if (function > LINNET_MULTIPLY || !info_is_quantized_bytes(a) || !info_is_quantized_bytes(b) ||
      !info_is_quantized_bytes(y))
    return false;
  double a_scale = a->quantization.scale, b_scale = b->quantization.scale;
  double scale = y->quantization.scale, sign = function == LINNET_SUBTRACT ? -1 : 1;
  if (function == LINNET_MULTIPLY) {
    multipliers[0] = multipliers[1] = requantize_multiplier(a_scale, b_scale, scale);
  } else {
    multipliers[0] = requantize_multiplier(a_scale, 1, scale);
    multipliers[1] = requantize_multiplier(b_scale, sign, scale);
  }
  return multipliers[0] < 0x1p13 && fabsf(multipliers[1]) < 0x1p13;
}

int64_t bias_in_sum_units(const tensor_info *bias, const void *data, int64_t index,
                          double product_scale) {
  const linnet_quantization *q = &bias->quantization;
  int64_t channel = element_channel(bias, index);
  /* A converter stores the product of the two scales, rounded to float. */
  bool same_units = info_is_exact(bias) ||
                    (info_is_quantized(bias) &&
                     fabs(quantization_scale(q, channel) - product_scale) <= 1e-6 * product_scale);
  if (same_units && bias->dtype == LINNET_INT32)
    return element_get_integer(LINNET_INT32, data, index) - quantization_zero_point(q, channel);
  double units = same_units
                     ? element_get(bias->dtype, data, index) - quantization_zero_point(q, channel)
                     : element_get_real(bias, data, index) / product_scale;
  return isnan(units) ? 0 : (int64_t)rint(fmin(fmax(units, -0x1p61), 0x1p61));
}

static int32_t saturate(float number, float low, float high) {
  return (int32_t)fminf(fmaxf(number, low), high);
}

dynamic_quantization dynamic_quantization_for(linnet_dynamic_quantization mode, float least,
                                              float greatest) {
  dynamic_quantization q = {.mode = mode, .scale = 1, .inverse_scale = 1};
  float low = least < 0 ? least : 0;
  float high = greatest > 0 ? greatest : 0;
  if (low == high)
    return q;
  if (mode == LINNET_QUANTIZE_SYMMETRIC) {
    q.scale = fmaxf(-low, high) / 127;
    q.inverse_scale = 127 / fmaxf(-low, high);
    return q;
  }
  if (mode == LINNET_QUANTIZE_ASYMMETRIC) {
    double scale = ((double)high - low) / 255;
    q.scale = (float)scale;
    q.zero_point = saturate((float)round(-128 - low / scale), -128, 127);
  } else {
    q.scale = (high - low) / 255;
    q.zero_point = saturate(rintf(-low / q.scale), 0, 255);
  }
  q.inverse_scale = 1 / q.scale;
  return q;
}

dynamic_quantization dynamic_quantization_or_nan(linnet_dynamic_quantization mode, float least,
                                                 float greatest) {
  return isfinite(least) && isfinite(greatest) ? dynamic_quantization_for(mode, least, greatest)
                                               : (dynamic_quantization){mode, NAN, NAN};
}

int32_t dynamic_quantize(const dynamic_quantization *q, float x) {
  if (q->mode == LINNET_QUANTIZE_TENSOR)
    return saturate(rintf(x / q->scale) + (float)q->zero_point, 0, 255);
  float low = q->mode == LINNET_QUANTIZE_SYMMETRIC ? -127 : -128;
  return saturate(roundf((float)q->zero_point + x * q->inverse_scale), low, 127);
}
