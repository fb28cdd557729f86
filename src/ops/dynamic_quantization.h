/* The quantization that `quantize_input` gives to some floats at run time. */
#ifndef LINNET_OPS_DYNAMIC_QUANTIZATION_H
#define LINNET_OPS_DYNAMIC_QUANTIZATION_H

#include <linnet/descriptors.h>

typedef struct dynamic_quantization {
  linnet_dynamic_quantization mode;
  float scale, inverse_scale;
  int32_t zero_point;
} dynamic_quantization;

/* From the least and the greatest of them. */
dynamic_quantization dynamic_quantization_for(linnet_dynamic_quantization mode, float least,
                                              float greatest);

/* The same, but no byte can stand for a NaN or an infinity, so these make the scale NaN. */
dynamic_quantization dynamic_quantization_or_nan(linnet_dynamic_quantization mode, float least,
                                                 float greatest);

/* The stored integer for x. */
int32_t dynamic_quantize(const dynamic_quantization *q, float x);

#endif
