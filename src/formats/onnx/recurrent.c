/* LSTM, GRU and RNN: for each direction, one product with the whole input and then the cell. */

#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/operators.h"

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, HIDDEN, CELL, PEEPHOLES, WEIGHT_SCALE };
enum { FORWARD, REVERSE, BOTH };

typedef struct layer {
  linnet_recurrent cells[2];
  int directions;
  bool batch_first, quantizes_input;
  value *weights, *recurrence; /* [directions, gates * units, inputs or units] */
} layer;

static int gate_count(linnet_cell cell) {
  return cell == LINNET_CELL_LSTM ? 4 : cell == LINNET_CELL_GRU ? 3 : 1;
}

/* Activations that have parameters take them from a list in turn, while it lasts. */
static void take_parameter(message_numbers *list, double *parameter) {
  uint64_t bits;
  float number;
  if (numbers_next(list, &bits)) {
    memcpy(&number, &bits, sizeof number);
    *parameter = number;
  }
}

static void read_activations(call *c, layer *l) {
  message names = attribute_find(c, "activations");
  message_numbers alphas =
      numbers_in(attribute_find(c, "activation_alpha"), ATTRIBUTE_FLOATS, WIRE_FIXED32);
  message_numbers betas =
      numbers_in(attribute_find(c, "activation_beta"), ATTRIBUTE_FLOATS, WIRE_FIXED32);
  if (message_count(names, ATTRIBUTE_STRINGS) == 0)
    return;
  for (linnet_recurrent *cell = l->cells; cell < l->cells + l->directions; cell++) {
    linnet_unary *roles[] = {&cell->gate, &cell->candidate, &cell->output};
    int first = cell->cell == LINNET_CELL_RNN, end = cell->cell == LINNET_CELL_LSTM ? 3 : 2;
    for (int role = first; role < end; role++) {
      message name = name_from("");
      int parameters = 0;
      message_next(&names, ATTRIBUTE_STRINGS, &name);
      if (!onnx_activation(name, roles[role], &parameters))
        call_refuse(c, "the activation %s", name_phrase(name).chars);
      if (parameters > 0)
        take_parameter(&alphas, &roles[role]->alpha);
      if (parameters > 1)
        take_parameter(&betas, &roles[role]->beta);
      cell->own_activations |= roles[role]->function != (role == 0 ? LINNET_SIGMOID : LINNET_TANH);
    }
    if (!cell->own_activations)
      cell->gate = cell->candidate = cell->output = (linnet_unary){0};
  }
}

static layer read_layer(call *c, linnet_cell kind) {
  int direction = attribute_choice(c, "direction", CHOICES("forward", "reverse", "bidirectional"));
  linnet_recurrent cell = {.cell = kind, .gate_clip = attribute_float(c, "clip", 0)};
  if (kind == LINNET_CELL_GRU)
    cell.reset_after = attribute_int(c, "linear_before_reset", 0);
  if (kind == LINNET_CELL_LSTM)
    cell.coupled = attribute_int(c, "input_forget", 0);
  attribute_find(c, "hidden_size");     /* the weights' shape says the same */
  attribute_find(c, "output_sequence"); /* and so does the list of outputs */
  layer l = {.cells = {cell, cell},
             .directions = direction == BOTH ? 2 : 1,
             .batch_first = attribute_int(c, "layout", 0)};
  l.cells[l.directions - 1].reverse = direction != FORWARD;
  read_activations(c, &l);
  if (cell.coupled && (l.cells[0].own_activations || l.cells[1].own_activations))
    call_refuse(c, "input_forget with other activations than the default");
  return l;
}

/* Reorders an LSTM's blocks of rows, which begin with the input, output and forget gates, for the
   primitive. That derives a coupled input gate from the forget gate where ONNX does the opposite,
   but 1 - sigmoid(x) is sigmoid(-x). */
static value *in_gate_order(builder *b, const linnet_recurrent *cell, value *x, int blocks) {
  if (cell->cell != LINNET_CELL_LSTM)
    return x;
  value *parts[4];
  emit_split_evenly(b, x, 0, parts, blocks);
  value *forget = cell->coupled ? emit_unary(b, LINNET_NEGATE, parts[0]) : parts[2];
  return JOIN(b, parts[0], forget, parts[blocks - 1], parts[1]);
}

static value *direction_of(builder *b, value *x, int axis, int direction) {
  return x ? element_at(b, x, axis, direction) : NULL;
}

/* What the input adds to the gates, by integer sums. */
static value *quantized_gates(call *c, const layer *l, value *x, int direction, value *bias) {
  builder *b = c->b;
  const linnet_recurrent *cell = &l->cells[direction];
  value *stored =
      emit_transpose(b, element_at(b, call_input(c, WEIGHTS), 0, direction), LIST(1, 0));
  value *per_row[2];
  for (int i = 0; i < COUNT_OF(per_row); i++) {
    value *given = element_at(b, call_input(c, WEIGHT_SCALE + i), 0, direction);
    per_row[i] = in_gate_order(b, cell, emit_broadcast_to(b, given, emit_dim(b, stored, 0)), 4);
  }
  stored = emit_transpose(b, in_gate_order(b, cell, stored, 4), LIST(1, 0));
  return onnx_dynamic_matmul(c, x, stored, (scaling){per_row[0], per_row[1], -1}, bias);
}

/* Gives all the hidden states, the last hidden state and, for an LSTM, the last cell state. */
static void run_direction(call *c, const layer *l, value *x, int direction, value **outputs) {
  builder *b = c->b;
  const linnet_recurrent *cell = &l->cells[direction];
  bool is_lstm = cell->cell == LINNET_CELL_LSTM;
  int gates = gate_count(cell->cell);
  value *inputs[LINNET_RECURRENT_INPUT_COUNT] = {0};
  value *bias = direction_of(b, call_optional(c, BIAS), 0, direction);
  if (bias) {
    value *halves[2];
    emit_split_evenly(b, bias, 0, halves, 2);
    /* The second half can join the first unless the reset gate scales it. */
    inputs[LINNET_RECURRENT_BIAS] = cell->reset_after ? halves[1] : NULL;
    bias = in_gate_order(b, cell, cell->reset_after ? halves[0] : plus(b, halves[0], halves[1]),
                         gates);
  }
  value *weights = in_gate_order(b, cell, element_at(b, l->weights, 0, direction), gates);
  inputs[LINNET_RECURRENT_GATES] = l->quantizes_input ? quantized_gates(c, l, x, direction, bias)
                                                      : emit_matmul(b, x, weights, true, bias);
  inputs[LINNET_RECURRENT_WEIGHTS] =
      in_gate_order(b, cell, element_at(b, l->recurrence, 0, direction), gates);
  inputs[LINNET_RECURRENT_LENGTHS] = call_optional(c, LENGTHS);
  inputs[LINNET_RECURRENT_HIDDEN] =
      direction_of(b, call_optional(c, HIDDEN), l->batch_first, direction);
  if (is_lstm) {
    inputs[LINNET_RECURRENT_CELL] =
        direction_of(b, call_optional(c, CELL), l->batch_first, direction);
    value *peepholes = direction_of(b, call_optional(c, PEEPHOLES), 0, direction);
    inputs[LINNET_RECURRENT_PEEPHOLES] = peepholes ? in_gate_order(b, cell, peepholes, 3) : NULL;
  }
  emit_many(b, &(recipe){&op_recurrent, cell, inputs, COUNT_OF(inputs)}, outputs, is_lstm ? 3 : 2);

  /* The specification is silent on a sequence of no steps; ONNX Runtime ends it in a zero state. */
  value *lengths = inputs[LINNET_RECURRENT_LENGTHS];
  for (int i = 1; lengths && i < (is_lstm ? 3 : 2); i++) {
    value *has_steps =
        emit_binary_scalar(b, LINNET_GREATER, emit_unsqueeze(b, lengths, LIST(1)), 0);
    outputs[i] = emit_select(b, has_steps, outputs[i], scalar_like(b, outputs[i], 0));
  }
}

static value *run_layer(builder *b, call *c, const layer *l) {
  value *x = call_input(c, X);
  if (l->batch_first)
    x = emit_transpose(b, x, LIST(1, 0, 2));
  value *outputs[2][3] = {{0}};
  for (int direction = 0; direction < l->directions; direction++)
    run_direction(c, l, x, direction, outputs[direction]);
  for (int i = 0; i < 3 && outputs[0][i]; i++) {
    value *parts[] = {outputs[0][i], outputs[1][i]};
    value *y = emit_stack(b, parts, l->directions, i == 0 || l->batch_first, NULL);
    call_give(c, i, i == 0 && l->batch_first ? emit_transpose(b, y, LIST(2, 0, 1, 3)) : y);
  }
  return NULL;
}

static value *lower_recurrent(builder *b, call *c) {
  layer l = read_layer(c, c->parameter);
  l.weights = call_input(c, WEIGHTS);
  l.recurrence = call_input(c, RECURRENCE);
  return run_layer(b, c, &l);
}

/* The weights are [directions, inputs, rows], with a scale for each direction or for each row. */
static value *real_weights(builder *b, call *c, int input, int scale_input) {
  value *scale = call_input(c, scale_input), *zero_point = call_input(c, scale_input + 1);
  value *stored = emit_cast(b, call_input(c, input), LINNET_FLOAT32);
  zero_point = emit_cast(b, reshaped_keeping(b, zero_point, LIST(0, 1, -1)), LINNET_FLOAT32);
  value *real = times(b, minus(b, stored, zero_point), reshaped_keeping(b, scale, LIST(0, 1, -1)));
  return emit_transpose(b, real, LIST(0, 2, 1));
}

static value *lower_quantized_lstm(builder *b, call *c) {
  layer l = read_layer(c, LINNET_CELL_LSTM);
  l.quantizes_input = !l.cells->coupled; /* whose weights are negated */
  l.weights = real_weights(b, c, WEIGHTS, WEIGHT_SCALE);
  l.recurrence = real_weights(b, c, RECURRENCE, WEIGHT_SCALE + 2);
  return run_layer(b, c, &l);
}

const onnx_operator onnx_recurrent_operators[] = {
    {"GRU", lower_recurrent, LINNET_CELL_GRU},
    {"LSTM", lower_recurrent, LINNET_CELL_LSTM},
    {"RNN", lower_recurrent, LINNET_CELL_RNN},
    {"com.microsoft.DynamicQuantizeLSTM", lower_quantized_lstm},
    {0},
};
