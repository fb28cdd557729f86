/* The files in a folder, as the inputs of one run each. */
#include "data/batch.h"

#include "common/files.h"
#include "common/json.h"
#include "common/progress.h"
#include "common/text.h"
#include "data/outputs.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Text is the last resort, since notes and labels often lie among the data. */
typedef enum file_kind { DATA_FILE, TEXT_FILE, OTHER_FILE, FILE_KINDS } file_kind;

static file_kind kind_of(const char *name) {
  const char *word = format(" %s ", extension_of(name));
  if (strcasestr(" jpg jpeg png ppm pgm pnm npy ", word))
    return DATA_FILE;
  return strcasestr(" txt csv tsv ", word) ? TEXT_FILE : OTHER_FILE;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
  return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Paths within the folder and its subfolders, but for hidden ones and the results of earlier
   runs. */
static word_list list_folder(const char *folder, const char *output_folder) {
  word_list found[FILE_KINDS] = {0};
  FTS *walk = fts_open((char *[]){format("%s/.", folder), NULL}, FTS_LOGICAL, compare_names);
  for (FTSENT *entry; walk && (entry = fts_read(walk));) {
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
      fail("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    bool is_results = entry->fts_info == FTS_D && is_same_file(entry->fts_path, output_folder);
    if (is_results && entry->fts_level == 0)
      fail_usage("%s holds the inputs; give -o another folder", folder);
    if (is_results || (entry->fts_level > 0 && entry->fts_name[0] == '.'))
      fts_set(walk, entry, FTS_SKIP);
    else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE)
      append_word(&found[kind_of(entry->fts_name)],
                  format("%s", entry->fts_path + strlen(folder) + strlen("/./")));
  }
  if (!walk || fts_close(walk) != 0)
    fail("cannot read %s: %s", folder, strerror(errno));

  word_list files = found[found[DATA_FILE].count ? DATA_FILE : TEXT_FILE];
  if (!files.count)
    fail("%s has no JPEG, PNG, PPM, .npy, .txt or .csv files", folder);
  int left_out =
      found[DATA_FILE].count + found[TEXT_FILE].count + found[OTHER_FILE].count - files.count;
  if (left_out)
    note("%s: taking %d files, and leaving out %d of other kinds", folder, files.count, left_out);
  return files;
}

static size_t stem_length(const char *path) { return strlen(path) - strlen(extension_of(path)); }

/* Several folders go together file by file, so their names must agree up to the extension. */
static void check_pairing(const word_list *first, const word_list *other, const char *folder) {
  if (first->count != other->count)
    fail("%s has %d files, but the first folder has %d", folder, other->count, first->count);
  for (int i = 0; i < first->count; i++) {
    const char *a = first->words[i], *b = other->words[i];
    if (stem_length(a) != stem_length(b) || strncmp(a, b, stem_length(a)) != 0)
      fail("%s has %s where the first folder has %s; files that go together need the same name",
           folder, b, a);
  }
}

typedef struct batch {
  job *job;
  word_list *files; /* for each input; empty if it is not a folder */
  const word_list *names;
  int position;
} batch;

static batch make_batch(job *j) {
  batch b = {j, allocate(j->signature->input_count, sizeof *b.files)};
  for (int i = 0; i < j->signature->input_count; i++) {
    if (!j->paths[i] || !is_folder(j->paths[i])) {
      j->inputs[i] = make_input(j, i, j->paths[i]);
      continue;
    }
    b.files[i] = list_folder(j->paths[i], j->options->output_folder);
    b.names = b.names ? b.names : &b.files[i];
    check_pairing(b.names, &b.files[i], j->paths[i]);
  }
  return b;
}

static const char *results_folder(const batch *b) {
  return format("%s/%s", b->job->options->output_folder, b->names->words[b->position]);
}

static void run_file(void *context) {
  const batch *b = context;
  job *j = b->job;
  for (int i = 0; i < j->signature->input_count; i++)
    if (b->files[i].count)
      j->inputs[i] = make_input(j, i, format("%s/%s", j->paths[i], b->files[i].words[b->position]));
  linnet_session_reset(j->session);
  run_job(j);
  if (j->options->output_folder)
    save_outputs(j, results_folder(b));
}

static void show_result(const batch *b, bool succeeded, const word_list *lines) {
  word_list labels = succeeded ? matching_labels(b->job, lines) : *lines;
  const char *name = b->names->words[b->position];
  bool as_json = b->job->options->json;
  hide_progress();
  if (as_json) {
    json_open(NULL, '{');
    json_string("file", name);
  } else if (succeeded) {
    printf("%s%s\n", b->position ? "\n" : "", printable(name));
  }
  if (succeeded)
    show_outputs(b->job, &labels);
  else if (as_json)
    json_string("error", latest_message());
  if (as_json)
    json_close('}');
}

void run_folders(job *j, const word_list *labels) {
  batch b = make_batch(j);
  int count = b.names->count, failures = 0;
  /* On a terminal, the bar would overwrite the one long line of JSON. */
  bool has_bar = !(j->options->json && isatty(STDOUT_FILENO));
  double start = clock_seconds();
  if (j->options->json) {
    json_open(NULL, '{');
    json_open("results", '[');
  }
  for (; b.position < count; b.position++) {
    const void *mark = memory_mark();
    if (has_bar)
      show_progress(b.position, count, clock_seconds() - start);
    bool succeeded = attempt(run_file, &b);
    show_result(&b, succeeded, labels);
    if (!succeeded && j->options->output_folder && holds_outputs(results_folder(&b)))
      note("%s does not hold this run's outputs", results_folder(&b));
    failures += !succeeded;
    memory_release(mark);
  }
  if (j->options->json) {
    json_close(']');
    json_close('}');
  }
  if (failures)
    fail("%d of %d files failed", failures, count);
  note("ran %d files in %s", count, seconds_text(clock_seconds() - start));
}
