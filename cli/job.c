/* Loads a model and makes its session, as the options say. */
#include "job.h"

#include "common/files.h"

#include "common/support.h"

#include <stdlib.h>
#include <string.h>

static void free_model(void *model) { linnet_model_free(model); }
static void free_session(void *session) { linnet_session_free(session); }

#define LIMIT(name)                                                                                \
  { #name "=", &limits->name }

static void change_limit(linnet_limits *limits, const char *text) {
  const struct {
    const char *prefix;
    int64_t *member;
  } rows[] = {LIMIT(memory_bytes),    LIMIT(tensor_bytes), LIMIT(nodes),   LIMIT(depth),
              LIMIT(loop_iterations), LIMIT(folding_work), LIMIT(run_work)};
  word_list choices = {0};
  for (int i = 0; i < COUNT(rows); i++) {
    append_word(&choices, format("%sN", rows[i].prefix));
    size_t length = strlen(rows[i].prefix);
    if (strncmp(text, rows[i].prefix, length) != 0)
      continue;
    char *end;
    double number = strtod(text + length, &end);
    if (*end || !(number >= 1))
      fail_usage("a limit is a positive number, not '%s'", text + length);
    *rows[i].member = number < 0x1p63 ? (int64_t)number : INT64_MAX;
    return;
  }
  fail_usage("--limit takes %s, not '%s'", join_words(&choices, ", "), text);
}

static bool has_passed(void *deadline) { return clock_seconds() > *(double *)deadline; }

linnet_model *load_model(const options *o) {
  double deadline = clock_seconds() + o->timeout;
  linnet_model_options settings = {.unoptimized = o->unoptimized,
                                   .dynamic_inputs = o->dynamic_inputs,
                                   .map_file = o->map_file,
                                   .extra_outputs = o->tensors.words,
                                   .poll = o->timeout ? has_passed : NULL,
                                   .poll_context = &deadline};
  for (int i = 0; i < o->limits.count; i++)
    change_limit(&settings.limits, o->limits.words[i]);
  linnet_model *model;
  linnet_error error;
  linnet_status status = linnet_model_load(o->model, &settings, &model, &error);
  if (status == LINNET_ERROR_CANCELLED)
    fail("%s: loading took longer than the --timeout of %g seconds", o->model, o->timeout);
  check(status, &error);
  defer(free_model, model);
  protect_model(o->model);
  return model;
}

int find_signature(const linnet_model *model, const options *o) {
  const linnet_model_info *info = linnet_model_describe(model);
  for (int i = 0; i < info->signature_count; i++)
    if (!o->signature || strcmp(info->signatures[i].name, o->signature) == 0)
      return i;
  fail("%s has no signature '%s'; 'linnet inspect' lists those that it has", o->model,
       o->signature);
}

void visit_nodes(const linnet_model *model, const options *o,
                 void (*visit)(void *, const linnet_node_view *), void *context) {
  linnet_error error;
  check(linnet_model_visit(model, find_signature(model, o), visit, context, &error), &error);
}

job open_job(const options *o, bool verify) {
  double start = clock_seconds();
  job j = {.options = o, .model = load_model(o)};
  linnet_session_options settings = {
      .threads = o->threads, .backends = o->backends.words, .verify = verify};
  linnet_error error;
  check(linnet_session_create(j.model, &settings, &j.session, &error), &error);
  defer(free_session, j.session);
  check(linnet_session_select(j.session, find_signature(j.model, o), &error), &error);
  j.load_seconds = clock_seconds() - start;

  linnet_session_set_deadline(j.session, o->timeout);
  j.signature = linnet_session_signature(j.session);
  j.paths = allocate(j.signature->input_count, sizeof *j.paths);
  j.shapes = allocate(j.signature->input_count, sizeof *j.shapes);
  j.is_explained = allocate(j.signature->input_count, sizeof *j.is_explained);
  j.inputs = allocate(j.signature->input_count, sizeof *j.inputs);
  j.outputs = allocate(j.signature->output_count, sizeof *j.outputs);
  return j;
}

job start_job(const options *o, bool verify) {
  job j = open_job(o, verify);
  assign_inputs(&j);
  for (int i = 0; i < j.signature->input_count; i++)
    j.inputs[i] = make_input(&j, i, j.paths[i]);
  return j;
}

/* A model may well refuse the sizes that noise or a picture gets on a dynamic axis. */
static const char *shape_advice(const job *j) {
  for (int i = 0; i < j->signature->input_count; i++)
    if (linnet_tensor_bytes(&j->signature->inputs[i].info) < 0 && !j->shapes[i] &&
        (j->is_explained[i] || (!j->paths[i] && j->options->random)))
      return "\nSome inputs have dynamic sizes: choose them with --shape.";
  return "";
}

double run_job(job *j) {
  linnet_error error;
  double start = clock_seconds();
  linnet_status status = linnet_run(j->session, j->inputs, j->outputs, &error);
  if (status)
    fail("%s%s", error.message, status == LINNET_ERROR_CANCELLED ? "" : shape_advice(j));
  return clock_seconds() - start;
}
