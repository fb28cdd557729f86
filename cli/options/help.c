/* Help on the terminal, and the same as a manual page. */
#include "common/text.h"
#include "options/options.h"

#include <string.h>

static const char purpose[] = "Runs .tflite, .onnx, .armnn and .linnet models";

static const char conventions[] =
    "Results go to stdout, and all else to stderr. The exit status is 0 for success,\n"
    "1 for a failure, and 2 for a mistake in the command line.\n";

void print_overview(void) {
  printf("usage: linnet COMMAND [MODEL] [OPTIONS]\n\n%s.\n\ncommands:\n", purpose);
  word_list table = {0};
  for (const command *const *c = commands; *c; c++)
    append_word(&table, format("%s\t%s", (*c)->name, (*c)->summary));
  print_table(&table, "ll");
  printf("\n%s", conventions);
  puts("'linnet COMMAND --help' has options and examples; 'linnet --version' has the version.");
}

void print_help(const command *c) {
  enum { HELP_COLUMN = 28 };
  printf("usage: linnet %s %s\n\n%s.\n\noptions:\n", c->name, c->arguments, c->summary);
  for (const option_row *row = NULL; (row = next_listed_option(c, row));) {
    const char *letter = row->letter ? format("-%c,", row->letter) : "   ";
    int width =
        printf("  %s --%s%s%s", letter, row->name, *row->argument ? " " : "", row->argument);
    if (width + 2 > HELP_COLUMN) {
      putchar('\n');
      width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
  }
  printf("%-*sshow this help\n\nexamples:\n%s", HELP_COLUMN, "  -h, --help", c->examples);
}

/* The manual page */

/* A plain hyphen would be typeset as one that cannot be pasted into a shell. */
static const char *roff(const char *text) {
  word_list parts = {0};
  split_words(&parts, text, "-");
  return join_words(&parts, "\\-");
}

static void print_manual_section(const command *c) {
  printf(".SS \"linnet %s %s\"\n%s.\n", roff(c->name), roff(c->arguments), roff(c->summary));
  for (const option_row *row = NULL; (row = next_listed_option(c, row));) {
    const char *letter = row->letter ? format("\\-%c, ", row->letter) : "";
    printf(".TP\n\\fB%s\\-\\-%s\\fR \\fI%s\\fR\n\\&%s\n", letter, roff(row->name),
           roff(row->argument), roff(row->help));
  }
  printf(".PP\nExamples:\n.EX\n%s.EE\n", roff(c->examples));
}

void print_manual(void) {
  printf(".TH LINNET 1 \"\" \"Linnet " LINNET_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\nlinnet \\- run, time, inspect and convert neural networks\n"
         ".SH SYNOPSIS\n.B linnet\n.I COMMAND\n.RI [ MODEL ]\n.RI [ OPTIONS ]\n"
         ".SH DESCRIPTION\n%s.\n%s.SH COMMANDS\n",
         purpose, conventions);
  for (const command *const *c = commands; *c; c++)
    print_manual_section(*c);
  puts(".SH ENVIRONMENT\n.TP\n.B LINNET_ISA\n"
       "The highest instruction set to use, such as avx2 or portable.\n"
       ".SH SEE ALSO\n.BR dot (1),\nand the pages in /usr/share/doc/linnet.");
}
