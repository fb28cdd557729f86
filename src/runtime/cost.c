#include "runtime/cost.h"

#define FLOAT_MULTIPLIES_PER_SECOND 80e9
#define INTEGER_MULTIPLIES_PER_SECOND 200e9

static double operand_bytes(const operand *operands, int count) {
  double bytes = 0;
  for (int i = 0; i < count; i++)
    if (operands[i].value)
      bytes += (double)info_bytes(&operands[i].value->info);
  return bytes;
}

double node_seconds(const node *n) {
  double bytes = 0;
  for (int i = 0; i < n->input_count; i++)
    bytes += node_input(n, i) ? (double)info_bytes(node_input(n, i)) : 0;
  for (int i = 0; i < n->output_count; i++)
    bytes += (double)info_bytes(node_output(n, i));
  return node_multiplies(n) / FLOAT_MULTIPLIES_PER_SECOND + bytes / BYTES_PER_SECOND;
}

double step_bytes(const step *s) {
  double written = operand_bytes(s->outputs, s->output_count);
  double read = s->only_copies ? written : operand_bytes(s->inputs, s->input_count);
  return read + written + (double)s->weight_bytes;
}

double step_seconds(const step *s) {
  if (s->seconds > 0)
    return s->seconds;
  double rate = s->integer ? INTEGER_MULTIPLIES_PER_SECOND : FLOAT_MULTIPLIES_PER_SECOND;
  return s->multiplies / rate + step_bytes(s) / BYTES_PER_SECOND;
}

double step_halo_bytes(const step *s, int input) {
  const tensor_info *in = &s->inputs[input].value->info;
  if (!s->needs || in->rank != 4 || s->rows < 2)
    return 0;
  int64_t middle = s->rows / 2;
  int64_t shared = s->needs(s, input, (range){0, middle}).end -
                   s->needs(s, input, (range){middle, s->rows}).begin;
  double row_bytes = (double)info_bytes(in) / (double)max_i64(in->dims[0] * in->dims[1], 1);
  return (double)max_i64(shared, 0) / 2 * row_bytes;
}
