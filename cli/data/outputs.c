/* Showing and saving the outputs of a job's latest run. */
#include "data/outputs.h"

#include "common/files.h"
#include "common/json.h"
#include "common/tensor.h"
#include "common/text.h"
#include "data/images.h"
#include "data/npy.h"
#include "data/scores.h"

#include <dirent.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STEM "output_"

enum { DEFAULT_TOP = 5, VALUES_SHOWN = 10 };

/* The files of one output. */
typedef struct destination {
  const char *array;
  word_list pictures;
} destination;

static bool is_among(const char *path, const destination *files, int count) {
  long index = strtol(basename(path) + strlen(STEM), NULL, 10);
  if (index >= count)
    return false;
  bool found = strcmp(path, files[index].array) == 0;
  for (int i = 0; !found && i < files[index].pictures.count; i++)
    found = strcmp(path, files[index].pictures.words[i]) == 0;
  return found;
}

static int is_named_as_output(const struct dirent *entry) {
  int end = 0;
  sscanf(entry->d_name, STEM "%*[0-9_].%n", &end);
  return end &&
         (strcmp(entry->d_name + end, "npy") == 0 || strcmp(entry->d_name + end, "png") == 0);
}

/* The first file in the folder that is named like an output, but is not among these; or NULL. */
static const char *other_output(const char *folder, const destination *files, int count) {
  struct dirent **entries = NULL;
  const char *other = NULL;
  for (int i = scandir(folder, &entries, is_named_as_output, alphasort); i-- > 0;) {
    const char *path = format("%s/%s", folder, entries[i]->d_name);
    other = is_among(path, files, count) ? other : path;
    free(entries[i]);
  }
  free(entries);
  return other;
}

bool holds_outputs(const char *folder) { return other_output(folder, NULL, 0); }

void save_outputs(const job *j, const char *folder) {
  const options *o = j->options;
  int count = j->signature->output_count, picture_count = 0;
  destination *files = allocate(count, sizeof *files);
  for (int i = 0; i < count; i++) {
    const char *stem = format("%s/" STEM "%d", folder, i);
    files[i].array = format("%s.npy", stem);
    if (o->png || o->png_range)
      files[i].pictures = picture_paths(stem, &j->outputs[i]);
    picture_count += files[i].pictures.count;
  }
  const char *stale = other_output(folder, files, count);
  if (stale)
    fail("this run would not replace %s, which could then pass for one of its outputs; remove the "
         "earlier outputs, or give -o another folder",
         stale);

  make_folders(folder);
  for (int i = 0; i < count; i++) {
    linnet_tensor output = o->real ? dequantized(&j->outputs[i]) : j->outputs[i];
    npy_write(files[i].array, &output);
    write_pictures(&files[i].pictures, &output, o);
  }
  if ((o->png || o->png_range) && picture_count == 0)
    fail("no output is shaped like a picture, so %s has only .npy files", folder);
}

static void print_values(const linnet_tensor *tensor) {
  int64_t count = element_count(&tensor->info), nans = 0;
  double least = INFINITY, most = -INFINITY, sum = 0;
  for (int64_t i = 0; i < count && i < VALUES_SHOWN; i++) {
    double value = value_of(tensor, i);
    printf(value == rint(value) ? "%s%.15g" : "%s%g", i ? " " : "  ", value);
  }
  for (int64_t i = 0; i < count; i++) {
    double value = value_of(tensor, i);
    least = value < least ? value : least;
    most = value > most ? value : most;
    sum += value;
    nans += isnan(value) != 0;
  }
  if (count > VALUES_SHOWN)
    printf(" ...\n  min %g, mean %g, max %g", least, sum / count, most);
  if (count > VALUES_SHOWN && nans)
    printf(", %" PRId64 " NaN", nans);
  if (count)
    putchar('\n');
}

static void write_values(const linnet_tensor *tensor) {
  json_open("values", '[');
  for (int64_t i = 0, count = element_count(&tensor->info); i < count; i++)
    json_element(NULL, tensor, i);
  json_close(']');
}

static void show_output(const char *name, const linnet_tensor *output, const word_list *labels,
                        const options *o) {
  bool is_scores = labels->count ? class_count(&output->info) == labels->count : o->top > 0;
  if (o->json) {
    json_open(NULL, '{');
    json_tensor_members(name, &output->info);
  } else {
    printf("%s: %s\n", printable(name), type_text(&output->info));
  }
  if (is_scores)
    show_top(output, o->top ? o->top : DEFAULT_TOP, labels, o->json);
  else
    (o->json ? write_values : print_values)(output);
  if (o->json)
    json_close('}');
}

/* A list that is off by one, as with and without a background class, would mislabel everything.
   Blank lines are classes without a name, unless the count says that they are only spacing. */
word_list matching_labels(const job *j, const word_list *lines) {
  if (!j->options->labels)
    return *lines;
  word_list filled = {0}, counts = {0};
  for (int i = 0; i < lines->count; i++)
    if (*lines->words[i])
      append_word(&filled, lines->words[i]);
  for (int i = 0; i < j->signature->output_count; i++) {
    int64_t classes = class_count(&j->outputs[i].info);
    if (classes == lines->count || classes == filled.count)
      return classes == lines->count ? *lines : filled;
    append_word(&counts, format("%" PRId64, classes));
  }
  fail("%s has %d labels, but the model scores %s classes; it needs one on each line",
       j->options->labels, lines->count, join_words(&counts, " or "));
}

void show_outputs(const job *j, const word_list *labels) {
  const options *o = j->options;
  if (o->json)
    json_open("outputs", '[');
  for (int i = 0; i < j->signature->output_count; i++)
    show_output(j->signature->outputs[i].name, &j->outputs[i], labels, o);
  if (o->json)
    json_close(']');
}
