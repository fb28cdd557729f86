/* linnet bench: the times to load, to give the first answer, and to give each one after that. */
#include "common/json.h"
#include "common/text.h"
#include "reports/profile.h"

#include <stdlib.h>

enum { FEWEST_RUNS = 3, MOST_RUNS = 1 << 20, MOST_PROFILED_RUNS = 200 };

/* All in seconds. */
typedef struct timing {
  double first_run;
  int runs;
  double least, lower_quartile, median, upper_quartile;
} timing;

static int compare_doubles(const void *first, const void *second) {
  const double *a = first, *b = second;
  return (*a > *b) - (*a < *b);
}

static bool wants_more(const options *o, int runs, double elapsed) {
  if (o->runs)
    return runs < o->runs;
  return runs < FEWEST_RUNS || (runs < MOST_RUNS && elapsed < (o->seconds ? o->seconds : 1));
}

static timing time_runs(job *j, const options *o) {
  timing t = {.first_run = run_job(j)};
  double *times = NULL, elapsed = 0;
  do {
    times = grow(times, t.runs, sizeof *times);
    times[t.runs] = run_job(j);
    elapsed += times[t.runs++];
  } while (wants_more(o, t.runs, elapsed));
  qsort(times, t.runs, sizeof *times, compare_doubles);
  t.least = times[0];
  t.lower_quartile = times[t.runs / 4];
  t.median = times[t.runs / 2];
  t.upper_quartile = times[t.runs - 1 - t.runs / 4];
  return t;
}

static void print_timing(const job *j, const timing *t, const options *o) {
  int threads = linnet_session_threads(j->session);
  printf("%s, %d thread%s\n", printable(o->model), threads, threads == 1 ? "" : "s");
  word_list table = {0};
  append_word(&table, format("load\t%s", seconds_text(j->load_seconds)));
  append_word(&table, format("first run\t%s", seconds_text(t->first_run)));
  append_word(&table, format("steady state\t%s\tmedian of %d; best %s; middle half %s to %s",
                             seconds_text(t->median), t->runs, seconds_text(t->least),
                             seconds_text(t->lower_quartile), seconds_text(t->upper_quartile)));
  append_word(&table,
              format("working memory\t%s", bytes_text(linnet_session_arena_bytes(j->session))));
  print_table(&table, "lrl");
}

static void write_timing(const job *j, const timing *t, const options *o) {
  json_string("model", o->model);
  json_number("threads", linnet_session_threads(j->session));
  json_milliseconds("load_ms", j->load_seconds);
  json_milliseconds("first_run_ms", t->first_run);
  json_number("runs", t->runs);
  json_milliseconds("median_ms", t->median);
  json_milliseconds("min_ms", t->least);
  json_milliseconds("lower_quartile_ms", t->lower_quartile);
  json_milliseconds("upper_quartile_ms", t->upper_quartile);
  json_number("arena_bytes", linnet_session_arena_bytes(j->session));
}

static void bench(const options *given) {
  options o = *given;
  o.random = true;
  job j = start_job(&o, false);
  timing t = time_runs(&j, &o);
  profile p = {0};
  if (o.profile || o.trace)
    p = take_profile(&j, t.runs < MOST_PROFILED_RUNS ? t.runs : MOST_PROFILED_RUNS);
  if (o.trace)
    save_trace(&p, o.trace);
  if (o.json)
    json_open(NULL, '{');
  (o.json ? write_timing : print_timing)(&j, &t, &o);
  if (o.profile)
    (o.json ? write_profile : print_profile)(&p);
  if (o.json)
    json_close('}');
}

const command bench_command = {
    .name = "bench",
    .summary = "Time a model's loading, first run and steady state",
    .arguments = "MODEL [-i [NAME=]FILE ...] [OPTIONS]",
    .options = SESSION_OPTIONS "runs seconds profile trace json ",
    .examples = "  linnet bench model.tflite --threads 1\n"
                "  linnet bench model.onnx --shape images=8x3x224x224 --profile\n"
                "  linnet bench model.onnx --runs 100 --json\n",
    .run = bench,
};
