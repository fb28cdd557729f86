/* The linnet command: finds the subcommand, and runs it. */
#include "options/options.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

const command *const commands[] = {
    &run_command,
    &inspect_command,
    &bench_command,
    &verify_command,
    &convert_command,
    &devices_command,
    &execute_network_command,
    &generate_command,
    NULL,
};

static const command *find_command(const char *name) {
  for (const command *const *c = commands; *c; c++)
    if (strcmp((*c)->name, name) == 0)
      return *c;
  fail_usage("there is no command '%s'; see 'linnet --help'", name);
}

static void start(const command *c, int argc, char **argv) {
  options given = parse_options(c, argc, argv);
  c->run(&given);
}

int main(int argc, char **argv) {
  /* Names in models are UTF-8, whatever the user's locale. */
  setlocale(LC_CTYPE, "C.UTF-8");
  bool stands_in = strcmp(basename(argv[0]), "ExecuteNetwork") == 0;
  const char *name = argv[1];
  if (stands_in)
    start(&execute_network_command, argc, argv);
  else if (!name)
    fail_usage("no command is given; see 'linnet --help'");
  else if (strcmp(name, "help") == 0 && argc > 2)
    print_help(find_command(argv[2]));
  else if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
    print_overview();
  else if (strcmp(name, "--version") == 0)
    puts("linnet " LINNET_VERSION);
  else if (name[0] == '-')
    start(&execute_network_command, argc, argv);
  else
    start(find_command(name), argc - 1, argv + 1);
  if (fflush(stdout) != 0 || ferror(stdout))
    fail("cannot write the results: %s", strerror(errno));
  memory_release(NULL);
  return EXIT_SUCCESS;
}
