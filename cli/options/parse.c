/* Turns a command line into `options`. */
#include "options/options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double parse_number(const option_row *row, const char *text) {
  char *end;
  double number = strtod(text, &end);
  bool whole = row->kind == WHOLE_NUMBER || row->kind == WHOLE_NUMBER_OR_ZERO;
  bool may_be_zero = row->kind == WHOLE_NUMBER_OR_ZERO || row->kind == AMOUNT_OR_ZERO;
  bool in_range = (number > 0 && number <= INT_MAX) || (number == 0 && may_be_zero);
  if (*end || end == text || !in_range || (whole && number != floor(number)))
    fail_usage("--%s takes a positive %snumber, not '%s'", row->name, whole ? "whole " : "", text);
  return number;
}

static int parse_choice(const char *name, const char *choices, const char *text) {
  word_list words = {0};
  split_words(&words, choices, "|");
  for (int i = 0; i < words.count; i++)
    if (strcmp(words.words[i], text) == 0)
      return i + 1;
  fail_usage("--%s takes %s, not '%s'", name, join_words(&words, " or "), text);
}

static void append_list(word_list *list, const char *text) {
  int first = list->count;
  split_words(list, text, ",");
  for (int i = first; i < list->count; i++)
    list->words[i] += strspn(list->words[i], " ");
}

/* `text` is NULL for a flag, unless that is written as in "--json=false". */
static void store(options *result, const option_row *row, const char *text) {
  void *member = (char *)result + row->offset;
  switch (row->kind) {
  case FLAG: *(bool *)member = !text || parse_choice(row->name, "true|false", text) == 1; break;
  case TEXT: *(const char **)member = text; break;
  case REPEATED: append_word(member, text); break;
  case COMMA_LIST: append_list(member, text); break;
  case CHOICE: *(int *)member = parse_choice(row->name, row->argument, text); break;
  case WHOLE_NUMBER:
  case WHOLE_NUMBER_OR_ZERO: *(int *)member = parse_number(row, text); break;
  case SECONDS:
  case AMOUNT_OR_ZERO: *(double *)member = parse_number(row, text); break;
  case IGNORED: break;
  case REFUSED:
    if (!text || strcmp(text, *row->argument ? row->argument : "false") != 0)
      fail_usage("--%s%s%s cannot be honoured: %s", row->name, text ? " " : "", text ? text : "",
                 row->help);
  }
}

/* A command's options as getopt_long wants them. */
typedef struct syntax {
  const char *letters;
  struct option *names;
  const option_row **rows; /* parallel to the names */
  int count;
} syntax;

static syntax syntax_of(const command *c) {
  syntax s = {.letters = "h"};
  for (const option_row *row = NULL; (row = next_option(c, row));)
    s.count++;
  s.names = allocate(s.count + 2, sizeof *s.names);
  s.rows = allocate(s.count, sizeof *s.rows);
  for (int i = 0; i < s.count; i++) {
    const option_row *row = s.rows[i] = next_option(c, i ? s.rows[i - 1] : NULL);
    s.names[i] = (struct option){row->name, *row->argument ? required_argument : optional_argument,
                                 NULL, row->letter ? row->letter : UCHAR_MAX + 1 + i};
    if (row->letter)
      s.letters = format("%s%c%s", s.letters, row->letter, *row->argument ? ":" : "");
  }
  s.names[s.count] = (struct option){"help", no_argument, NULL, 'h'};
  return s;
}

static void take_arguments(const command *c, char **words, options *result) {
  const struct {
    const char *placeholder, *description, **member;
  } kinds[] = {{"MODEL", "model", &result->model},
               {"OUT", "output file", &result->destination},
               {"WHAT", "kind of file", &result->topic}};
  const char *usage = c->arguments;
  for (int i = 0; i < COUNT(kinds); i++) {
    size_t length = strlen(kinds[i].placeholder);
    if (strncmp(usage, kinds[i].placeholder, length) != 0)
      continue;
    if (!*words)
      fail_usage("no %s is given; usage: linnet %s %s", kinds[i].description, c->name,
                 c->arguments);
    *kinds[i].member = *words++;
    usage += length + (usage[length] == ' ');
  }
  if (*words)
    fail_usage("unexpected argument '%s'; usage: linnet %s %s", *words, c->name, c->arguments);
}

options parse_options(const command *c, int argc, char **argv) {
  syntax s = syntax_of(c);
  options result = {0};
  argv[0] = "linnet"; /* getopt_long's complaints start with it */
  for (int code; (code = getopt_long(argc, argv, s.letters, s.names, NULL)) != -1;) {
    if (code == 'h') {
      print_help(c);
      exit(EXIT_SUCCESS);
    }
    if (code == '?')
      fail_usage("see 'linnet %s --help'", c->name);
    for (int i = 0; i < s.count; i++)
      if (code == s.names[i].val)
        store(&result, s.rows[i], optarg);
  }
  take_arguments(c, argv + optind, &result);
  return result;
}
