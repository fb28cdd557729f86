/* An output read as rows of class scores: the best classes, and their labels. */
#include "data/scores.h"

#include "common/files.h"
#include "common/json.h"
#include "common/tensor.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

word_list read_labels(const char *path) {
  content file = read_file(path);
  word_list labels = lines_of(&file);
  for (int i = 0; i < labels.count; i++) {
    const char *start = labels.words[i] + strspn(labels.words[i], " \t");
    int length = strlen(start);
    while (length && strchr(" \t", start[length - 1]))
      length--;
    labels.words[i] = format("%.*s", length, start);
  }
  return labels;
}

int64_t class_count(const linnet_tensor_info *info) {
  for (int axis = info->rank - 1; axis >= 0; axis--)
    if (info->dims[axis] > 1)
      return info->dims[axis];
  return 1;
}

typedef struct candidate {
  int64_t index;
  double score;
} candidate;

/* Highest first, NaN last, and ties in the order of the classes. */
static int compare_candidates(const void *first, const void *second) {
  const candidate *a = first, *b = second;
  if (!isnan(a->score) != !isnan(b->score))
    return isnan(a->score) ? 1 : -1;
  if (islessgreater(a->score, b->score))
    return a->score < b->score ? 1 : -1;
  return a->index < b->index ? -1 : 1;
}

/* Puts a row's best first, in order. Only those that beat the last of the best so far are sorted.
 */
static void find_best(const linnet_tensor *scores, int64_t start, int64_t classes, int64_t top,
                      candidate *best) {
  int64_t count = 0;
  double bar = NAN;
  for (int64_t i = 0; i < classes; i++) {
    double score = value_of(scores, start + i);
    if (!(score <= bar))
      best[count++] = (candidate){i, score};
    if (count == 2 * top || i == classes - 1) {
      qsort(best, count, sizeof *best, compare_candidates);
      count = count < top ? count : top;
      bar = best[count - 1].score;
    }
  }
}

static void print_row(const candidate *best, int64_t count, const char **labels) {
  word_list table = {0};
  for (const candidate *c = best; c < best + count; c++) {
    const char *label = labels ? printable(labels[c->index]) : "";
    append_word(&table, format("%" PRId64 "\t%.4f\t%s", c->index, c->score, label));
  }
  print_table(&table, "rrl");
}

static void write_row(const candidate *best, int64_t count, const char **labels) {
  json_open(NULL, '[');
  for (const candidate *c = best; c < best + count; c++) {
    json_open(NULL, '{');
    json_number("index", c->index);
    json_number("score", c->score);
    if (labels)
      json_string("label", labels[c->index]);
    json_close('}');
  }
  json_close(']');
}

void show_top(const linnet_tensor *scores, int top, const word_list *labels, bool as_json) {
  int64_t classes = class_count(&scores->info), rows = element_count(&scores->info) / classes;
  const char **names = labels->count == classes ? labels->words : NULL;
  candidate *candidates = allocate(classes, sizeof *candidates);
  if (as_json)
    json_open("top", '[');
  for (int64_t row = 0; row < rows; row++) {
    find_best(scores, row * classes, classes, top, candidates);
    if (!as_json && rows > 1)
      printf(" row %" PRId64 "\n", row);
    (as_json ? write_row : print_row)(candidates, top < classes ? top : classes, names);
  }
  if (as_json)
    json_close(']');
}
