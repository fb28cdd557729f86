/* The table of options, and what is made from it. */
#ifndef LINNET_CLI_OPTIONS_H
#define LINNET_CLI_OPTIONS_H

#include "command.h"

typedef enum option_kind {
  FLAG,                 /* bool */
  TEXT,                 /* const char * */
  REPEATED,             /* word_list */
  COMMA_LIST,           /* word_list */
  CHOICE,               /* int; the argument lists the words, as in "real|stored" */
  WHOLE_NUMBER,         /* int */
  WHOLE_NUMBER_OR_ZERO, /* int */
  SECONDS,              /* double */
  AMOUNT_OR_ZERO,       /* double */
  IGNORED,              /* asks for what Linnet does anyway */
  REFUSED,              /* cannot be honoured; the help says what to do instead */
} option_kind;

typedef struct option_row {
  const char *name;
  char letter;
  option_kind kind;
  size_t offset; /* of its member in `options` */
  const char *argument, *help;
} option_row;

/* The command's option after `previous`, or its first after NULL; NULL past the last. Help lists
   only those that have an effect. */
const option_row *next_option(const command *c, const option_row *previous);
const option_row *next_listed_option(const command *c, const option_row *previous);

/* parse.c. `argv[0]` is the command's name. Exits after --help, or a mistake. */
options parse_options(const command *c, int argc, char **argv);

/* help.c */
void print_overview(void);
void print_help(const command *c);
void print_manual(void);

#endif
