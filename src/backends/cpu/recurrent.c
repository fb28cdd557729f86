/* LSTM, GRU and RNN cells. A row is one sequence of the batch, and a tile runs all of its steps. */
#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/integer/twin.h"
#include "backends/cpu/kernels/cells.h"
#include "backends/cpu/products/product_map.h"
#include "ops/shape.h"

enum { ALL_HIDDEN, LAST_HIDDEN, LAST_CELL };
enum { BATCH_GRAIN = 12 };

/* A GRU that resets its state first needs a second product, for the candidate. */
typedef struct packing {
  product first, second; /* which has no columns if there is none */
} packing;

typedef struct panel {
  product_panel place; /* among the weights of both products */
  size_t column;       /* likewise */
  matrix_function *multiply_one_row;
} panel;

typedef struct panels {
  const product *product;
  panel *items;
  size_t count;
} panels;

/* One operand of weights. */
typedef struct factor {
  packing packing;
  panels first, second;
  const float *packed; /* NULL if it is packed at each run, this far into the scratch memory */
  size_t scratch_offset;
} factor;

typedef struct recurrent_state {
  factor recurrence, projection;   /* the second has no panels if there is none */
  cell_function *between, *finish; /* after each product of the recurrence */
  cell_function *projected;
  cell_job job;
  float projection_clip;
  int64_t steps;
  size_t hidden_size;
  /* A row of scratch has three states (hidden, cell and unprojected), and then the products. */
  size_t state_floats, row_floats;
  bool reverse;
} recurrent_state;

static size_t packed_floats(const packing *p) {
  return product_packed_size(&p->first) + (p->second.columns ? product_packed_size(&p->second) : 0);
}

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  matrix_weights weights = {plain, (ptrdiff_t)p->first.depth, 1};
  product_pack(&p->first, form, weights);
  weights.first += p->first.columns * p->first.depth;
  if (p->second.columns)
    product_pack(&p->second, (float *)form + product_packed_size(&p->first), weights);
}

static void describe(const void *parameters, form_map *map) {
  const packing *p = parameters;
  plain_weights plain = plain_floats(&p->first, (int64_t)p->first.depth, 1);
  product_describe(&p->first, &plain, 0, map);
  plain.offset = (int64_t)p->first.columns * plain.column_step;
  if (p->second.columns)
    product_describe(&p->second, &plain, (int64_t)(product_packed_size(&p->first) * sizeof(float)),
                     map);
}

static void multiply(const panels *p, const float *packed, matrix_job *job,
                     const float_finish *finish, bool backward) {
  for (size_t done = 0; done < p->count; done++) {
    const panel *next = &p->items[backward ? p->count - 1 - done : done];
    job->panel = packed + next->place.offset;
    job->prefetch.next = (const char *)job->panel;
    job->columns = next->place.columns;
    job->finish.output = finish->output + next->column;
    job->finish.bias = finish->bias ? finish->bias + next->column : NULL;
    if (job->rows.count == 1)
      next->multiply_one_row(job);
    else
      product_run_panel(p->product, next->place.tile, job);
  }
}

static void multiply_state(const recurrent_state *r, const float *weights, const cell_job *job,
                           matrix_job *product_job, const float_finish *finish, bool backward) {
  product_job->rows.first = job->hidden.first;
  multiply(&r->recurrence.first, weights, product_job, finish, backward);
  if (r->between) {
    r->between(job);
    product_job->rows.first = job->cell.first;
    multiply(&r->recurrence.second, weights, product_job, finish, backward);
  }
}

static const float *packed_weights(const factor *f, const tile *t) {
  return f->packed ? f->packed : (const float *)((char *)t->scratch + f->scratch_offset);
}

/* The cell's result goes through a product of its own, which gives the hidden state. */
static void finish_by_projecting(const recurrent_state *r, const tile *t, cell_job job,
                                 bool backward) {
  cell_job inner = job;
  inner.hidden.first += 2 * r->state_floats;
  inner.output = inner.hidden;
  inner.hidden_grid = (cell_grid){0};
  r->finish(&inner);

  const factor *f = &r->projection;
  float_finish finish = finish_plainly(job.hidden.first, job.hidden.step);
  finish.bias = t->inputs[LINNET_RECURRENT_PROJECTION_BIAS].data;
  matrix_job product_job = {
      .rows = product_rows(&f->packing.first, inner.hidden.first, job.rows, job.hidden.step),
      .finish = finish};
  multiply(&f->first, packed_weights(f, t), &product_job, &finish, backward);
  job.units = r->hidden_size;
  job.gate_clip = r->projection_clip;
  r->projected(&job);
}

/* Of a [steps, batch, ...] tensor. */
static cell_rows rows_at(const tensor *t, int64_t time, int64_t row) {
  return (cell_rows){(float *)t->data + time * t->strides[0] + row * t->strides[1], t->strides[1]};
}

/* Copies between the scratch and a dense [batch, width] tensor, if that is there. */
static void copy_state(const cell_job *job, cell_rows state, const tensor *t, int64_t first_row,
                       bool saves) {
  for (size_t row = 0; t->data && row < job->rows; row++) {
    size_t width = (size_t)t->info.dims[1];
    float *inner = state.first + (ptrdiff_t)row * state.step;
    float *outer = (float *)t->data + ((size_t)first_row + row) * width;
    memcpy(saves ? outer : inner, saves ? inner : outer, width * sizeof(float));
  }
}

/* Runs sequences that all have this length. */
static void run_sequences(const recurrent_state *r, const tile *t, range rows, int64_t length) {
  cell_job job = r->job;
  job.rows = (size_t)range_size(rows);
  job.peepholes = t->inputs[LINNET_RECURRENT_PEEPHOLES].data;
  job.norm_scale = t->inputs[LINNET_RECURRENT_NORM_SCALE].data;
  job.norm_bias = t->inputs[LINNET_RECURRENT_NORM_BIAS].data;
  ptrdiff_t row_step = (ptrdiff_t)r->row_floats;
  float *scratch = memset(t->scratch, 0, job.rows * r->row_floats * sizeof(float));
  job.hidden = (cell_rows){scratch, row_step};
  job.cell = (cell_rows){scratch + r->state_floats, row_step};
  job.products = (cell_rows){scratch + 3 * r->state_floats, row_step};
  copy_state(&job, job.hidden, &t->inputs[LINNET_RECURRENT_HIDDEN], rows.begin, false);
  copy_state(&job, job.cell, &t->inputs[LINNET_RECURRENT_CELL], rows.begin, false);

  float_finish finish = finish_plainly(job.products.first, row_step);
  finish.bias = t->inputs[LINNET_RECURRENT_BIAS].data;
  matrix_job product_job = {
      .rows = product_rows(&r->recurrence.packing.first, scratch, job.rows, row_step),
      .finish = finish};
  for (int64_t done = 0; done < length; done++) {
    int64_t time = r->reverse ? length - 1 - done : done;
    job.inputs = rows_at(&t->inputs[LINNET_RECURRENT_GATES], time, rows.begin);
    job.output = rows_at(&t->outputs[ALL_HIDDEN], time, rows.begin);
    multiply_state(r, packed_weights(&r->recurrence, t), &job, &product_job, &finish, done % 2);
    if (r->projected)
      finish_by_projecting(r, t, job, done % 2);
    else
      r->finish(&job);
  }
  for (int64_t time = length; time < r->steps; time++)
    for (int64_t row = rows.begin; row < rows.end; row++)
      memset(rows_at(&t->outputs[ALL_HIDDEN], time, row).first, 0, r->hidden_size * sizeof(float));
  copy_state(&job, job.hidden, &t->outputs[LAST_HIDDEN], rows.begin, true);
  copy_state(&job, job.cell, &t->outputs[LAST_CELL], rows.begin, true);
}

static int64_t length_of(const recurrent_state *r, const tile *t, int64_t row) {
  const tensor *lengths = &t->inputs[LINNET_RECURRENT_LENGTHS];
  if (!lengths->data)
    return r->steps;
  return clamp_i64(element_get_integer(lengths->info.dtype, lengths->data, row), 0, r->steps);
}

/* A constant operand is not among the step's inputs. */
static void pack_if_given(const factor *f, const tile *t, int input) {
  if (t->inputs[input].data)
    pack(&f->packing, t->inputs[input].data, (char *)t->scratch + f->scratch_offset);
}

static linnet_status recurrent_run(const step *s, const tile *t) {
  const recurrent_state *r = s->state;
  pack_if_given(&r->recurrence, t, LINNET_RECURRENT_WEIGHTS);
  pack_if_given(&r->projection, t, LINNET_RECURRENT_PROJECTION);
  for (range rows = {.end = t->rows.begin}; rows.end < t->rows.end;) {
    rows.begin = rows.end++;
    int64_t length = length_of(r, t, rows.begin);
    while (rows.end < t->rows.end && length_of(r, t, rows.end) == length)
      rows.end++;
    run_sequences(r, t, rows, length);
  }
  return LINNET_OK;
}

static bool has_usual_activations(const linnet_recurrent *r) {
  if (!r->own_activations)
    return true;
  return (r->cell == LINNET_CELL_RNN || r->gate.function == LINNET_SIGMOID) &&
         r->candidate.function == LINNET_TANH &&
         (r->cell != LINNET_CELL_LSTM || r->output.function == LINNET_TANH);
}

static bool recurrent_accepts(const node *original) {
  float_twin twin;
  twin_describe(original, &twin);
  const node *n = &twin.node;
  const linnet_recurrent *recurrent = n->descriptor;
  for (int i = 0; i < n->input_count; i++) {
    const tensor_info *info = node_input(n, i);
    if (info && i != LINNET_RECURRENT_LENGTHS &&
        (!info_is_float32(info) || info_elements(info) == 0))
      return false;
  }
  for (int i = 0; i < n->output_count; i++)
    if (!info_is_float32(node_output(n, i)))
      return false;
  bool is_lstm = recurrent->cell == LINNET_CELL_LSTM;
  bool normalizes = node_value(n, LINNET_RECURRENT_NORM_SCALE);
  return has_usual_activations(recurrent) && (is_lstm || !(normalizes || recurrent->coupled)) &&
         (normalizes || !node_value(n, LINNET_RECURRENT_NORM_BIAS));
}

static float limit_of(double clip) { return clip > 0 ? (float)clip : INFINITY; }

static void choose_kernels(recurrent_state *r, const cpu_isa *isa, const linnet_recurrent *options,
                           size_t columns) {
  size_t units = r->job.units;
  bool resets_first = options->cell == LINNET_CELL_GRU && !options->reset_after;
  r->recurrence.packing.first =
      product_choose(isa, 1, r->hidden_size, resets_first ? 2 * units : columns);
  r->finish = options->cell == LINNET_CELL_LSTM  ? isa->cells->lstm
              : options->cell == LINNET_CELL_GRU ? isa->cells->gru
                                                 : isa->cells->rnn;
  if (resets_first) {
    r->recurrence.packing.second = product_choose(isa, 1, units, units);
    r->between = isa->cells->gru_reset;
    r->finish = isa->cells->gru_prepared;
  }
}

/* `before` is the product whose columns and weights come first, or NULL. */
static linnet_status list_panels(compiler *c, const product *p, const product *before,
                                 panels *list) {
  *list = (panels){p, .count = p->last_column / p->tile->columns + 1};
  TRY_NEW(list->items, c->arena, (int64_t)list->count, c->err);
  for (size_t index = 0; index < list->count; index++) {
    size_t column = index * p->tile->columns;
    product_panel place = product_panel_at(p, column);
    place.offset += before ? product_packed_size(before) : 0;
    list->items[index] =
        (panel){place, column + (before ? before->columns : 0), product_kernel(place.tile, 1)};
  }
  return LINNET_OK;
}

static cell_grid grid_of(const tensor_info *state) {
  if (!state || !info_is_quantized(state))
    return (cell_grid){0};
  const linnet_quantization *q = &state->quantization;
  return (cell_grid){q->scale, (float)(dtype_lowest(state->dtype) - q->zero_point),
                     (float)(dtype_highest(state->dtype) - q->zero_point)};
}

/* Has a constant packed once, and otherwise makes room to pack it at each run. */
static linnet_status prepare_factor(compiler *c, factor *f, step *s, int input) {
  TRY(list_panels(c, &f->packing.first, NULL, &f->first));
  if (f->packing.second.columns)
    TRY(list_panels(c, &f->packing.second, &f->packing.first, &f->second));
  size_t bytes = packed_floats(&f->packing) * sizeof(float);
  const value *weights = s->inputs[input].value;
  s->weight_bytes += bytes;
  s->multiplies += (double)s->rows * (double)((const recurrent_state *)s->state)->steps *
                   (double)info_elements(&weights->info);
  if (!weights->constant) {
    f->scratch_offset = s->scratch_size;
    s->scratch_size += (size_t)round_up((int64_t)bytes, MEMORY_ALIGNMENT);
    return LINNET_OK;
  }
  s->inputs[input].value = NULL;
  form_recipe recipe = {bytes, &f->packing, sizeof f->packing, pack, describe, "float panels"};
  return compiler_derive(c, weights, &recipe, (const void **)&f->packed);
}

/* `n` is the float twin of the original node, whose states may be quantized. */
static linnet_status add_recurrent_step(compiler *c, const node *n, const node *original) {
  const linnet_recurrent *options = n->descriptor;
  const int64_t *gates = node_input(n, LINNET_RECURRENT_GATES)->dims;
  const tensor_info *projection = node_input(n, LINNET_RECURRENT_PROJECTION);
  int64_t hidden_size = node_input(n, LINNET_RECURRENT_WEIGHTS)->dims[1];
  int64_t units = projection ? projection->dims[1] : hidden_size;
  recurrent_state *r;
  TRY_NEW(r, c->arena, 1, c->err);
  r->job = (cell_job){.units = (size_t)units,
                      .gate_clip = limit_of(options->gate_clip),
                      .cell_clip = limit_of(options->cell_clip),
                      .hidden_grid = grid_of(node_input(original, LINNET_RECURRENT_HIDDEN)),
                      .cell_grid = grid_of(node_input(original, LINNET_RECURRENT_CELL)),
                      .norm_epsilon = (float)options->norm_epsilon,
                      .coupled = options->coupled};
  r->steps = gates[0];
  r->reverse = options->reverse;
  r->hidden_size = (size_t)hidden_size;
  r->state_floats = (size_t)round_up(max_i64(units, hidden_size), CELL_SLACK);
  r->row_floats = 3 * r->state_floats + (size_t)round_up(gates[2], CELL_SLACK) + CELL_SLACK;
  choose_kernels(r, cpu_kernels(c), options, (size_t)gates[2]);

  operand inputs[LINNET_RECURRENT_INPUT_COUNT], outputs[LAST_CELL + 1];
  for (int i = 0; i < COUNT_OF(inputs); i++)
    inputs[i] = (operand){node_value(n, i), i == 0 ? LAYOUT_LINES : LAYOUT_DENSE};
  for (int i = 0; i < COUNT_OF(outputs); i++)
    outputs[i] =
        (operand){i < n->output_count ? n->outputs[i] : NULL, i == 0 ? LAYOUT_LINES : LAYOUT_DENSE};
  step s = {"recurrent", r, recurrent_run, COUNT_OF(inputs), COUNT_OF(outputs), inputs, outputs};
  s.rows = gates[1];
  s.row_grain = BATCH_GRAIN;
  s.runs_anywhere = true;
  s.scratch_size = (size_t)s.rows * r->row_floats * sizeof(float);
  TRY(prepare_factor(c, &r->recurrence, &s, LINNET_RECURRENT_WEIGHTS));
  if (projection) {
    r->projection.packing.first = product_choose(cpu_kernels(c), 1, (size_t)units, r->hidden_size);
    r->projection_clip = limit_of(options->projection_clip);
    r->projected = cpu_kernels(c)->cells->projected;
    TRY(prepare_factor(c, &r->projection, &s, LINNET_RECURRENT_PROJECTION));
  }
  return compiler_add_step(c, &s);
}

static linnet_status recurrent_compile(compiler *c, node *n) {
  float_twin twin;
  TRY(twin_begin(c, n, &twin));
  TRY(add_recurrent_step(c, &twin.node, n));
  return twin_end(c, n, &twin);
}

const cpu_rule recurrent_rules[] = {{&op_recurrent, recurrent_accepts, recurrent_compile}, {0}};
