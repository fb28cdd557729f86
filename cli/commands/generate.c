/* linnet generate: the manual page, and completion scripts for three shells. */
#include "options/options.h"

#include <string.h>

static const char topics[] = "man bash zsh fish";

/* Text within single quotes, as all three shells read it. */
static const char *quote(const char *text) {
  word_list parts = {0};
  split_words(&parts, text, "'");
  return format("'%s'", join_words(&parts, "'\\''"));
}

static bool takes_path(const option_row *row) {
  return strstr(row->argument, "FILE") || strstr(row->argument, "DIR");
}

/* The words that an option's value may be, with spaces between them; empty if it is no choice. */
static const char *choices_of(const option_row *row) {
  word_list words = {0};
  if (row->kind == CHOICE)
    split_words(&words, row->argument, "|");
  return join_words(&words, " ");
}

/* Where the function offers nothing, bash falls back on the names of files. */
static void print_bash(void) {
  puts("_linnet() {\n"
       "  local word=${COMP_WORDS[COMP_CWORD]} words=\n"
       "  case ${COMP_WORDS[1]},${COMP_WORDS[COMP_CWORD-1]},$word in");
  word_list names = {0};
  for (const command *const *c = commands; *c; c++) {
    word_list flags = {0};
    append_word(&names, (*c)->name);
    for (const option_row *row = NULL; (row = next_listed_option(*c, row));) {
      append_word(&flags, format("--%s", row->name));
      if (row->kind == CHOICE)
        printf("    %s,--%s,*) words='%s' ;;\n", (*c)->name, row->name, choices_of(row));
    }
    append_word(&flags, "--help");
    printf("    %s,*,-*) words='%s' ;;\n", (*c)->name, join_words(&flags, " "));
  }
  printf("    generate,generate,*) words='%s' ;;\n  esac\n"
         "  [[ $COMP_CWORD != 1 ]] || words='%s --help --version'\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\ncomplete -o default -F _linnet linnet\n",
         topics, join_words(&names, " "));
}

static void print_zsh_option(const option_row *row, const char *flag) {
  const char *action = takes_path(row) ? "_files" : format("(%s)", choices_of(row));
  const char *value = *row->argument ? format(":%s:%s", row->name, action) : "";
  printf(" \\\n    %s", quote(format("*%s[%s]%s", flag, row->help, value)));
}

static void print_zsh(void) {
  printf("#compdef linnet\nif (( CURRENT == 2 )); then\n  _values command");
  for (const command *const *c = commands; *c; c++)
    printf(" \\\n    %s", quote(format("%s[%s]", (*c)->name, (*c)->summary)));
  puts("\n  return\nfi\nshift words\n(( CURRENT-- ))\ncase $words[1] in");
  for (const command *const *c = commands; *c; c++) {
    printf("  %s) _arguments --help", (*c)->name);
    for (const option_row *row = NULL; (row = next_listed_option(*c, row));) {
      print_zsh_option(row, format("--%s", row->name));
      if (row->letter)
        print_zsh_option(row, format("-%c", row->letter));
    }
    printf(" '*:argument:%s' ;;\n", *c == &generate_command ? format("(%s)", topics) : "_files");
  }
  puts("esac");
}

static void print_fish(void) {
  for (const command *const *c = commands; *c; c++) {
    printf("complete -c linnet -f -n __fish_use_subcommand -a %s -d %s\n", (*c)->name,
           quote((*c)->summary));
    const char *start =
        format("complete -c linnet -n '__fish_seen_subcommand_from %s'", (*c)->name);
    if (*c == &generate_command)
      printf("%s -f -a '%s'\n", start, topics);
    for (const option_row *row = NULL; (row = next_listed_option(*c, row));) {
      const char *value = takes_path(row) ? " -r" : format(" -x -a '%s'", choices_of(row));
      printf("%s -l %s%s%s -d %s\n", start, row->name,
             row->letter ? format(" -s %c", row->letter) : "", *row->argument ? value : "",
             quote(row->help));
    }
  }
}

static void generate(const options *o) {
  if (strcmp(o->topic, "man") == 0)
    print_manual();
  else if (strcmp(o->topic, "bash") == 0)
    print_bash();
  else if (strcmp(o->topic, "zsh") == 0)
    print_zsh();
  else if (strcmp(o->topic, "fish") == 0)
    print_fish();
  else
    fail_usage("cannot generate '%s'; choose one of: %s", o->topic, topics);
}

const command generate_command = {
    .name = "generate",
    .summary = "Print the manual page, or completion for bash, zsh or fish",
    .arguments = "WHAT",
    .options = "",
    .examples = "  linnet generate man | man -l -\n"
                "  source <(linnet generate bash)\n"
                "  linnet generate zsh > ~/.zfunc/_linnet\n"
                "  linnet generate fish > ~/.config/fish/completions/linnet.fish\n",
    .run = generate,
};
