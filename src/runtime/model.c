#include "runtime/model.h"

#include "base/file.h"
#include "base/float_mode.h"
#include "formats/format.h"
#include "passes/passes.h"

linnet_status model_create(const linnet_model_options *options, linnet_model **model,
                           linnet_error *err) {
  budget first;
  budget_init(&first, options);
  linnet_model *m = *model = budget_allocate(&first, sizeof *m);
  if (!m)
    return budget_exhausted(&first, err);
  *m = (linnet_model){
      .arena = {.budget = &m->budget},
      .network = {.arena = &m->arena},
      .is_optimized = !options || !options->unoptimized,
      .holders = 1,
  };
  budget_init(&m->budget, options);
  return LINNET_OK;
}

void linnet_model_free(linnet_model *model) {
  if (!model || --model->holders > 0)
    return;
  arena_free(&model->arena);
  budget_release(&model->budget, model, sizeof *model);
}

/* What read a weight while the model was loading does not need it any more. */
static void forget_readers(const graph *g) {
  FOR_EACH_NODE (n, g) {
    for (int i = 0; i < n->input_count; i++)
      if (node_value(n, i) && node_value(n, i)->constant)
        constant_forget_readers(node_value(n, i)->constant);
    for (int i = 0; i < MAX_SUBGRAPHS && n->subgraphs[i]; i++)
      forget_readers(n->subgraphs[i]);
  }
}

linnet_status model_finish(linnet_model *model, linnet_error *err) {
  const network *net = &model->network;
  for (int i = 0; model->is_optimized && i < net->info.signature_count; i++)
    TRY(optimize_loaded(net->graphs[i], err));
  for (int i = 0; i < net->info.signature_count; i++)
    forget_readers(net->graphs[i]);
  model->budget.bytes_loaded = model->budget.bytes_held;
  return LINNET_OK;
}

/* `file` is NULL for bytes that are the caller's. */
static linnet_status read_bytes(linnet_model *model, model_source source, file_contents *file,
                                linnet_error *err) {
  loans lent = {.owner = &model->arena};
  source.loans = &lent;
  TRY(network_read(&source, &model->network, err));
  linnet_status status = loans_settle(&lent, file, err);
  return status == LINNET_OK ? status : error_prefix(err, status, "%s: ", source.label);
}

static linnet_status read_file(linnet_model *model, model_source source, linnet_error *err) {
  file_contents file;
  TRY(file_read(source.path, source.options->map_file, &model->budget, &file, err));
  source.bytes = file.bytes;
  source.size = file.size;
  linnet_status status = read_bytes(model, source, &file, err);
  file_release(&model->budget, &file);
  return status;
}

static linnet_status load(model_source source, linnet_model **model, linnet_error *err) {
  static const linnet_model_options defaults = {0};
  source.options = source.options ? source.options : &defaults;
  TRY(model_create(source.options, model, err));
  watch loading = {.poll = source.options->poll, .poll_context = source.options->poll_context};
  (*model)->arena.watch = &loading;
  float_mode callers_mode = float_mode_get();
  float_mode_set(FLOAT_MODE_EXACT);
  linnet_status status =
      source.path ? read_file(*model, source, err) : read_bytes(*model, source, NULL, err);
  if (status == LINNET_OK && (status = model_finish(*model, err)) != LINNET_OK) {
    /* The caller gave no wrong argument: the fault lies in the model. */
    status = status == LINNET_ERROR_ARGUMENT ? LINNET_ERROR_MODEL : status;
    error_prefix(err, status, "%s: ", source.label);
  }
  float_mode_set(callers_mode);
  (*model)->arena.watch = NULL;
  /* A reader or a pass takes a constant that it cannot fetch for one that is unknown, and goes on.
   */
  const budget *b = &(*model)->budget;
  if (b->has_failed && status != LINNET_ERROR_MEMORY && status != LINNET_ERROR_LIMIT)
    status = error_prefix(err, budget_exhausted(b, err), "%s: ", source.label);
  if (watch_is_stopped(&loading))
    status = error_set(err, LINNET_ERROR_CANCELLED, "%s: the loading was cancelled", source.label);
  if (status != LINNET_OK) {
    linnet_model_free(*model);
    *model = NULL;
  }
  return status;
}

linnet_status linnet_model_load(const char *path, const linnet_model_options *options,
                                linnet_model **model, linnet_error *error) {
  if (!path || !model)
    return error_set(error, LINNET_ERROR_ARGUMENT, "neither the path nor `model` may be NULL");
  return load((model_source){.label = path, .path = path, .options = options}, model, error);
}

linnet_status linnet_model_load_memory(const void *bytes, size_t size,
                                       const linnet_model_options *options, linnet_model **model,
                                       linnet_error *error) {
  if ((!bytes && size > 0) || !model)
    return error_set(error, LINNET_ERROR_ARGUMENT, "neither the bytes nor `model` may be NULL");
  return load((model_source){bytes, size, "the model", NULL, options}, model, error);
}

const linnet_model_info *linnet_model_describe(const linnet_model *model) {
  return &model->network.info;
}

size_t linnet_model_memory_bytes(const linnet_model *model) {
  return (size_t)model->budget.bytes_held;
}
