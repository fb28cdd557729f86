#include "backends/cpu/integer/input.h"

#include <string.h>

#include "backends/cpu/integer/coding.h"
#include "backends/cpu/kernels/rescale.h"
#include "ops/ops.h"

/* Elements that one tile measures, quantizes or splits at least. */
enum { PIECE_LENGTH = 16384, MOST_PIECES = 32 };

typedef struct {
  const rescale_kernels *kernels;
  linnet_dynamic_quantization mode;
  int64_t length, pieces; /* in each unit */
  uint16_t flip;
  int32_t shift; /* from a stored integer to its operand */
} preparation;

linnet_dynamic_quantization dynamic_mode_of(const node *n) {
  if (!info_is_float32(node_input(n, 0)) || n->op == &op_transposed_convolution)
    return LINNET_QUANTIZE_NEVER;
  return n->op == &op_matmul ? ((const linnet_matmul *)n->descriptor)->quantize_input
                             : ((const linnet_convolution *)n->descriptor)->quantize_input;
}

static int32_t operand_shift(const cpu_isa *isa, bool is_signed) {
  return 128 * (is_signed - isa->integer_matrix->has_signed_inputs);
}

static range piece_at(const preparation *p, int64_t index) {
  if (p->pieces == 1) /* as with short rows, where the divisions would show */
    return (range){index * p->length, (index + 1) * p->length};
  int64_t first = index / p->pieces * p->length, place = index % p->pieces;
  int64_t size = round_up(ceil_div(p->length, p->pieces), MEMORY_ALIGNMENT);
  return (range){first + min_i64(place * size, p->length),
                 first + min_i64((place + 1) * size, p->length)};
}

static linnet_status split_pieces(const step *s, const tile *t) {
  const preparation *p = s->state;
  range r = {piece_at(p, t->rows.begin).begin, piece_at(p, t->rows.end - 1).end};
  p->kernels->split(tensor_at(&t->outputs[0], r.begin), tensor_at(&t->outputs[1], r.begin),
                    tensor_at(t->inputs, r.begin), (size_t)range_size(r), p->flip);
  return LINNET_OK;
}

static linnet_status measure_pieces(const step *s, const tile *t) {
  const preparation *p = s->state;
  for (int64_t index = t->rows.begin; index < t->rows.end; index++) {
    range r = piece_at(p, index);
    p->kernels->find_range((float *)t->outputs->data + 2 * index,
                           (const float *)t->inputs->data + r.begin, (size_t)range_size(r));
  }
  return LINNET_OK;
}

/* A node of its own has an output for each of the two. */
static void report_quantization(const step *s, const tile *t, int64_t unit, unit_quantization q) {
  if (s->output_count == 2) {
    ((unit_quantization *)t->outputs[1].data)[unit] = q;
    return;
  }
  *(float *)t->outputs[1].data = q.scale;
  *(uint8_t *)t->outputs[2].data = (uint8_t)q.zero_point;
}

static linnet_status quantize_pieces(const step *s, const tile *t) {
  const preparation *p = s->state;
  for (int64_t index = t->rows.begin; index < t->rows.end; index++) {
    int64_t unit = index / p->pieces;
    float extremes[2];
    const float *of_pieces = (const float *)t->inputs[1].data + 2 * unit * p->pieces;
    memcpy(extremes, of_pieces, sizeof extremes);
    if (p->pieces > 1)
      p->kernels->find_range(extremes, of_pieces, (size_t)(2 * p->pieces));
    dynamic_quantization q = dynamic_quantization_or_nan(p->mode, extremes[0], extremes[1]);
    range r = piece_at(p, index);
    uint8_t *bytes = (uint8_t *)t->outputs->data + r.begin;
    if (isfinite(q.inverse_scale))
      p->kernels->quantize(bytes, (const float *)t->inputs->data + r.begin, (size_t)range_size(r),
                           &q, (uint8_t)p->flip);
    else
      memset(bytes, q.zero_point + p->shift, (size_t)range_size(r));
    if (index % p->pieces == 0)
      report_quantization(s, t, unit, (unit_quantization){q.scale, q.zero_point + p->shift});
  }
  return LINNET_OK;
}

/* `quantizing` has just its outputs. */
static linnet_status add_range_steps(compiler *c, value *x, const preparation *p, step quantizing) {
  value *extremes;
  int64_t rows = info_elements(&x->info) / p->length * p->pieces;
  int64_t grain = ceil_div(PIECE_LENGTH / 16, p->length);
  TRY(compiler_temporary(c, &(tensor_info){LINNET_FLOAT32, 2, {rows, 2}}, &extremes));
  TRY(compiler_add_step(c, &(step){"find range", p, measure_pieces, READS({x}), WRITES({extremes}),
                                   .rows = rows, .row_grain = grain}));
  return compiler_add_step(c, &(step){"quantize input", p, quantize_pieces, READS({x}, {extremes}),
                                      .outputs = quantizing.outputs,
                                      .output_count = quantizing.output_count, .rows = rows,
                                      .row_grain = grain});
}

static linnet_status add_quantizing_steps(compiler *c, const node *n, preparation *p,
                                          integer_input *input) {
  p->shift = operand_shift(cpu_kernels(c), p->mode != LINNET_QUANTIZE_TENSOR);
  p->flip = (uint8_t)p->shift;
  TRY(compiler_temporary(c, &(tensor_info){LINNET_INT32, 2, {input->units, 2}},
                         &input->quantizations));
  return add_range_steps(c, node_value(n, 0), p,
                         (step){WRITES({input->planes[0]}, {input->quantizations})});
}

static linnet_status add_splitting_step(compiler *c, value *x, preparation *p,
                                        integer_input *input) {
  int32_t low_shift = operand_shift(cpu_kernels(c), false);
  int32_t high_shift = operand_shift(cpu_kernels(c), dtype_is_signed(x->info.dtype));
  p->flip = (uint16_t)((uint8_t)high_shift << 8 | (uint8_t)low_shift);
  uint16_t zero = (uint16_t)x->info.quantization.zero_point ^ p->flip;
  input->codings[0].zero = (uint8_t)zero;
  input->codings[1].zero = (uint8_t)(zero >> 8);
  input->zero_point = x->info.quantization.zero_point + 256 * high_shift + low_shift;
  return compiler_add_step(c, &(step){"split bytes", p, split_pieces, READS({x}),
                                      WRITES({input->planes[0]}, {input->planes[1]}),
                                      .rows = p->pieces});
}

static int64_t unit_count(const node *n, linnet_dynamic_quantization mode) {
  const tensor_info *x = node_input(n, 0);
  if (mode == LINNET_QUANTIZE_NEVER || mode == LINNET_QUANTIZE_TENSOR)
    return 1;
  return info_product(x, 0, n->op == &op_matmul ? x->rank - 1 : 1);
}

static preparation preparation_for(const compiler *c, linnet_dynamic_quantization mode,
                                   int64_t length) {
  return (preparation){cpu_kernels(c)->rescale, mode, length,
                       clamp_i64(length / PIECE_LENGTH, 1, MOST_PIECES)};
}

linnet_status integer_input_prepare(compiler *c, const node *n, integer_input *input) {
  value *x = node_value(n, 0);
  linnet_dynamic_quantization mode = dynamic_mode_of(n);
  *input =
      (integer_input){{x}, dtype_bits(x->info.dtype) == 16 ? 2 : 1, .units = unit_count(n, mode)};
  if (dtype_bits(x->info.dtype) == 8) {
    int32_t shift = operand_shift(cpu_kernels(c), dtype_is_signed(x->info.dtype));
    input->codings[0] = (operand_coding){(uint8_t)shift, (uint8_t)x->info.quantization.zero_point};
    input->zero_point = x->info.quantization.zero_point + shift;
    return LINNET_OK;
  }
  tensor_info bytes = x->info;
  type_set(&bytes, LINNET_UINT8);
  for (int k = 0; k < input->plane_count; k++)
    TRY(compiler_temporary(c, &bytes, &input->planes[k]));
  preparation *p;
  TRY_NEW(p, c->arena, 1, c->err);
  *p = preparation_for(c, mode, info_elements(&bytes) / input->units);
  return mode ? add_quantizing_steps(c, n, p, input) : add_splitting_step(c, x, p, input);
}

/* The same steps for a node that only quantizes */

static bool accepts(const node *n) {
  const tensor_info *x = node_input(n, 0);
  return info_is_float32(x) && info_elements(x) > 0 && n->output_count == 3;
}

static linnet_status compile(compiler *c, node *n) {
  preparation *p;
  TRY_NEW(p, c->arena, 1, c->err);
  *p = preparation_for(c, LINNET_QUANTIZE_TENSOR, info_elements(node_input(n, 0)));
  return add_range_steps(c, node_value(n, 0), p,
                         (step){WRITES({n->outputs[0]}, {n->outputs[1]}, {n->outputs[2]})});
}

const cpu_rule dynamic_quantize_rules[] = {{&op_dynamic_quantize, accepts, compile}, {0}};
