/* Which back end runs each node, and why no earlier one does. */
#include "reports/placement.h"

#include "common/json.h"
#include "common/text.h"
#include "job.h"

#include <string.h>

typedef struct summary {
  word_list rows; /* each distinct back end, operator and reason */
  int *counts;
} summary;

static void add_row(void *context, const linnet_placement *placed) {
  summary *s = context;
  const char *row = format("%s\t%s\t%s", printable(placed->backend), printable(placed->op),
                           printable(placed->reason));
  int i = 0;
  while (i < s->rows.count && strcmp(s->rows.words[i], row) != 0)
    i++;
  if (i == s->rows.count) {
    s->counts = grow(s->counts, i, sizeof *s->counts);
    append_word(&s->rows, row);
  }
  s->counts[i]++;
}

static void add_node(void *table, const linnet_placement *placed) {
  append_word(table, format("%s\t%s\t%s\t%s", printable(placed->name), printable(placed->backend),
                            printable(placed->op), printable(placed->reason)));
}

static void print_placement(const linnet_session *session, bool lists_nodes) {
  word_list table = {0};
  append_word(&table, "nodes\tback end\top\twhy not an earlier one");
  summary s = {0};
  if (lists_nodes)
    linnet_session_placement(session, add_node, &table);
  else
    linnet_session_placement(session, add_row, &s);
  for (int i = 0; i < s.rows.count; i++)
    append_word(&table, format("%d\t%s", s.counts[i], s.rows.words[i]));
  puts("\nplacement");
  print_table(&table, lists_nodes ? "llll" : "rlll");
}

static void write_node(void *context, const linnet_placement *placed) {
  (void)context;
  json_open(NULL, '{');
  json_string("name", placed->name);
  json_string("op", placed->op);
  json_string("backend", placed->backend);
  json_string("reason", placed->reason);
  json_close('}');
}

void report_placement(const options *o) {
  options with_inputs = *o;
  with_inputs.random = true;
  job j = start_job(&with_inputs, false);
  run_job(&j);
  if (o->json) {
    json_open("placement", '[');
    linnet_session_placement(j.session, write_node, NULL);
    json_close(']');
  } else {
    print_placement(j.session, o->nodes);
  }
}
