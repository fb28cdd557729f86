#include "exercise.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/tensor.h"

const linnet_limits fuzzing_limits = {
    .memory_bytes = 64 << 20,
    .tensor_bytes = 1 << 20,
    .nodes = 2000,
    .loop_iterations = 20,
    .folding_work = 200000,
    .run_work = 500000,
};

static void print_values(const linnet_value_view *values, int count) {
  for (const linnet_value_view *v = values; v != values + count; v++)
    if (v->id >= 0)
      fprintf(stderr, " %s%d:%s*%g", v->is_constant ? "constant" : "", v->id,
              info_phrase(&v->info).chars, v->info.quantization.scale);
}

static void print_node(void *context, const linnet_node_view *view) {
  (void)context;
  print_values(view->outputs, view->output_count);
  fprintf(stderr, " = %s(%s)", view->op, view->fields);
  print_values(view->inputs, view->input_count);
  fputc('\n', stderr);
}

static void report(const linnet_model *model, const char *finding, const linnet_error *error) {
  if (model)
    linnet_model_visit(model, 0, print_node, NULL, NULL);
  fprintf(stderr, "%s: %s\n", finding, error->message);
  abort();
}

void require_message(linnet_status status, const linnet_error *error) {
  if (status != LINNET_OK && (error->status != status || !error->message[0]))
    report(NULL, "a failure is not described", error);
}

/* Verification allows a fraction of the largest result, which is too little where all terms cancel.
   Past the range of float32, the order of a sum decides between infinity and NaN. */
static bool is_only_rounding(const linnet_error *mismatch) {
  double given = strtod(strstr(mismatch->message, " gives ") + strlen(" gives "), NULL);
  double wanted = strtod(strrchr(mismatch->message, ' '), NULL);
  return fabs(given - wanted) < 1e-3 || !(fabs(given) < 1e30 || fabs(wanted) < 1e30);
}

/* A step is verified after it is observed, so the latest step's results do not excuse it. */
typedef struct magnitudes {
  bool latest_is_huge, earlier_is_huge;
} magnitudes;

/* From huge operands, float32 overflows or loses digits where the reference's double does not. */
static void note_magnitudes(void *context, const linnet_step_event *step) {
  magnitudes *seen = context;
  seen->earlier_is_huge |= seen->latest_is_huge;
  for (const linnet_tensor *t = step->outputs; t != step->outputs + step->output_count; t++) {
    int64_t count =
        t->data && !t->strides && t->info.dtype == LINNET_FLOAT32 ? info_elements(&t->info) : 0;
    for (int64_t i = 0; i < count && !seen->latest_is_huge; i++)
      seen->latest_is_huge = !(fabs(linnet_tensor_get(t, i)) < 1e3);
  }
}

static bool run_once(linnet_model *model, linnet_session *session, dice *d, bool must_agree) {
  const linnet_signature *ports = linnet_session_signature(session);
  bool wild = !must_agree && roll(d, 3) == 0;
  linnet_tensor *inputs = make_inputs(ports, d, wild, fuzzing_limits.tensor_bytes);
  linnet_tensor *outputs = inputs + ports->input_count;
  linnet_error error = {0};
  magnitudes seen = {0};
  linnet_session_observe(session, must_agree ? note_magnitudes : NULL, &seen);
  linnet_status status = linnet_run(session, inputs, outputs, &error);
  require_message(status, &error);
  if (must_agree && status == LINNET_ERROR_MISMATCH && !seen.earlier_is_huge &&
      !is_only_rounding(&error))
    report(model, "cpu differs from reference", &error);
  /* Copying an output has the sanitizer check that all of it is there. */
  for (int i = 0; status == LINNET_OK && i < ports->output_count; i++) {
    size_t bytes = (size_t)linnet_tensor_bytes(&outputs[i].info);
    void *volatile copy = malloc(bytes);
    free(memcpy(copy, outputs[i].data, bytes));
  }
  free_inputs(ports, inputs);
  return status == LINNET_OK;
}

bool exercise_runs(linnet_model *model, dice *d, bool must_agree) {
  static const char *const only_reference[] = {"reference", NULL};
  static const char *const instruction_sets[] = {"", "", "avx2", "portable"};
  setenv("LINNET_ISA", instruction_sets[roll(d, 4)], true);
  linnet_session_options options = {.threads = 1, .verify = must_agree};
  options.backends = must_agree || roll(d, 4) ? NULL : only_reference;
  options.real_inputs = roll(d, 8) == 0;
  options.real_outputs = roll(d, 8) == 0;
  linnet_session *session = NULL;
  linnet_error error = {0};
  require_message(linnet_session_create(model, &options, &session, &error), &error);
  bool runs = session != NULL;
  for (int i = 0; session && linnet_session_select(session, i, NULL) == LINNET_OK; i++) {
    bool first = run_once(model, session, d, must_agree);
    runs &= run_once(model, session, d, must_agree) || first;
  }
  linnet_session_free(session);
  return runs;
}

void exercise_saving(linnet_model *model, dice *d, bool must_load) {
  linnet_save_options options = {.packed = roll(d, 2)};
  options.format = options.packed || roll(d, 2) ? "linnet" : "armnn";
  linnet_error error = {0};
  size_t size = 0;
  linnet_status status = linnet_model_save_memory(model, NULL, 0, &size, &options, &error);
  require_message(status, &error);
  if (status != LINNET_OK)
    return;
  void *bytes = malloc(size);
  linnet_model *again = NULL;
  linnet_model_options limited = {.limits = fuzzing_limits};
  status = linnet_model_save_memory(model, bytes, size, &size, &options, &error);
  if (status == LINNET_OK)
    status = linnet_model_load_memory(bytes, size, &limited, &again, &error);
  if (must_load && status != LINNET_OK && status != LINNET_ERROR_LIMIT)
    report(model, "a saved model does not load", &error);
  linnet_model_free(again);
  free(bytes);
}
