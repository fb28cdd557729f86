#include "runtime/engine.h"

#include "base/cores.h"
#include "runtime/registry.h"

static void release_memory(void *argument) {
  engine *e = argument;
  budget *b = e->arena->budget;
  block_release(&e->scratch, b);
  for (level *l = &e->outermost; l; l = l->inner) {
    block *blocks[] = {&l->workspace, &l->results, &l->carried[0], &l->carried[1], &l->stacked};
    for (int i = 0; i < COUNT_OF(blocks); i++)
      block_release(blocks[i], b);
  }
}

linnet_status engine_init(engine *e, arena *a, lock *model_lock,
                          const linnet_session_options *options, linnet_error *err) {
  if (options->threads < 0 || options->threads > MAX_THREADS)
    return error_set(err, LINNET_ERROR_ARGUMENT, "the thread count must be from 1 to %d, not %d",
                     MAX_THREADS, options->threads);
  *e = (engine){
      .arena = a,
      .model_lock = model_lock,
      .threads = options->threads ? options->threads : (int)min_i64(usable_cores(), MAX_THREADS),
      .cache_bytes = core_cache_bytes(),
      .verify = options->verify,
  };
  e->pool = pool_create(a, e->threads);
  if (!e->pool || !arena_defer(a, release_memory, e))
    return budget_exhausted(a->budget, err);

  static const char *const defaults[] = {"cpu", "reference", NULL};
  for (const char *const *name = options->backends ? options->backends : defaults; *name; name++) {
    int index = e->backend_count++;
    if (index == MAX_BACKENDS)
      return error_set(err, LINNET_ERROR_ARGUMENT, "at most %d back ends can be listed", index);
    TRY(backend_open(*name, options->own_backends, a, &e->backends[index], &e->contexts[index],
                     err));
  }
  if (e->backend_count == 0)
    return error_set(err, LINNET_ERROR_ARGUMENT, "the list of back ends is empty");
  return LINNET_OK;
}

linnet_status engine_inner_level(engine *e, level *outer, level **inner, linnet_error *err) {
  if (!outer->inner) {
    TRY_NEW(outer->inner, e->arena, 1, err);
    e->level_count++;
  }
  *inner = outer->inner;
  return LINNET_OK;
}

size_t engine_memory(const engine *e) {
  size_t bytes = e->scratch.size;
  for (const level *l = &e->outermost; l; l = l->inner)
    bytes += l->workspace.size + l->results.size + l->carried[0].size + l->carried[1].size +
             l->stacked.size;
  return bytes;
}

void engine_begin_run(engine *e) {
  watch_begin(&e->watch);
  e->work = 0;
  e->iterations = 0;
  e->steps_done = 0;
}

linnet_status engine_may_continue(engine *e, double work, linnet_error *err) {
  /* The caller's own operators and back ends can take any time, so a deadline trusts no
     estimate. */
  return watch_check(&e->watch, e->watch.deadline > 0 ? WORK_PER_LOOK : work, err);
}

linnet_status engine_check_work(const engine *e, double work, linnet_error *err) {
  return limit_check(work < 0x1p63 ? (int64_t)work : INT64_MAX, e->arena->budget->limits.run_work,
                     "run_work", err);
}
