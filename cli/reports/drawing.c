/* Writes a diagram in Graphviz's language, and has its program `dot` lay that out. */
#include "reports/drawing.h"

#include "common/files.h"
#include "common/text.h"
#include "reports/diagram.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_LINE = 44 };

/* Text for one of Graphviz's HTML-like labels. A long name keeps its end, which tells it apart. */
static const char *markup(const char *text) {
  text = printable(text);
  size_t length = strlen(text);
  const char *start = length > LONGEST_LINE ? text + length - LONGEST_LINE : text;
  while ((*start & 0xC0) == 0x80) /* within a UTF-8 character */
    start++;
  const char *escaped = start > text ? "..." : "";
  for (const char *c = start; *c; c++) {
    const char *piece = strchr("<>&\"]", *c) ? format("&#%d;", *c) : format("%c", *c);
    escaped = format("%s%s", escaped, *c == '\\' ? "\\\\" : piece);
  }
  return escaped;
}

static void write_small_line(FILE *out, const char *text) {
  if (*text)
    fprintf(out, "<br/><font point-size=\"9\">%s</font>", markup(text));
}

static void write_fields(FILE *out, const char *fields) {
  word_list words = {0};
  split_words(&words, fields, " ");
  const char *line = words.words[0];
  for (int i = 1; i < words.count; i++) {
    bool fits = strlen(line) + 1 + strlen(words.words[i]) <= LONGEST_LINE;
    if (!fits)
      write_small_line(out, line);
    line = fits ? format("%s %s", line, words.words[i]) : words.words[i];
  }
  write_small_line(out, line);
}

static void write_box(FILE *out, const diagram *d, int index) {
  const box *b = &d->boxes[index];
  fprintf(out, "  n%d [%slabel=<<b>%s</b>", index,
          b->is_port ? "shape=ellipse, fillcolor=gray90, " : "", markup(b->op));
  write_small_line(out, b->name);
  write_fields(out, b->fields);
  for (const wire *w = b->inputs; w < b->inputs + b->input_count; w++)
    if (w->source == NONE)
      write_small_line(out, format("constant %s", w->type));
  fputs(">]\n", out);
}

/* The hue is the back end, and the saturation is the time beside that of the slowest step. */
static const char *colour_of(const char *backend, double share) {
  double hue = 0.33;
  if (strcmp(backend, "cpu") == 0)
    hue = 0.58;
  else if (strcmp(backend, "reference") == 0)
    hue = 0.07;
  return format("%.2f %.2f 0.96", hue, 0.07 + 0.53 * share);
}

static void write_steps(FILE *out, const diagram *d, const profile *p) {
  double total = 1e-12, longest = 1e-12;
  for (int i = 0; i < p->step_count; i++) {
    total += p->steps[i].seconds;
    longest = fmax(longest, p->steps[i].seconds);
  }
  for (int i = 0; i < d->box_count; i++) {
    const profile_step *step = d->boxes[i].step;
    if (!step)
      continue;
    fprintf(out,
            "  subgraph cluster_%d { n%d; fillcolor=\"%s\"; label=<<b>%s, %.1f%%</b> on %s> }\n",
            (int)(step - p->steps), i, colour_of(step->backend, step->seconds / longest),
            seconds_text(step->seconds), 100 * step->seconds / total, markup(step->backend));
  }
  fprintf(out,
          "  label=<A run takes %s. Each coloured step is blue on cpu, orange on reference<br/>"
          "and green on other back ends, and deeper the longer it takes.>\n",
          seconds_text(total));
}

static void write_dot(FILE *out, const diagram *d, const profile *p) {
  fputs(
      "digraph model {\n"
      "  graph [fontname=sans, fontsize=10, labelloc=t, labeljust=l, ranksep=0.25,"
      " style=\"filled,rounded\", fillcolor=white, color=gray70]\n"
      "  node [fontname=sans, fontsize=12, shape=box, style=\"filled,rounded\", fillcolor=white]\n"
      "  edge [fontname=sans, fontsize=9, arrowsize=0.7]\n",
      out);
  for (int i = 0; i < d->box_count; i++) {
    const box *b = &d->boxes[i];
    write_box(out, d, i);
    for (const wire *w = b->inputs; w < b->inputs + b->input_count; w++)
      if (w->source != NONE)
        fprintf(out, "  n%d -> n%d [label=\" %s\"]\n", w->source, i, w->type);
  }
  if (p->step_count)
    write_steps(out, d, p);
  fputs("}\n", out);
}

/* No shell is involved, so the path may hold any character. */
static void render(const diagram *d, const profile *p, const char *path) {
  char *arguments[] = {"dot", format("-T%s", extension_of(path)), format("-o%s", path), NULL};
  int ends[2], status;
  if (pipe2(ends, O_CLOEXEC) != 0)
    fail("cannot start dot: %s", strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  pid_t child;
  int cause = posix_spawnp(&child, "dot", &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  FILE *out = cause ? NULL : fdopen(ends[1], "w");
  if (!out)
    fail("cannot start dot: %s; install graphviz, or draw to a .dot file",
         strerror(cause ? cause : errno));

  signal(SIGPIPE, SIG_IGN); /* if dot gives up, its exit status says so */
  write_dot(out, d, p);
  fclose(out);
  if (waitpid(child, &status, 0) != child || status != 0)
    fail("dot could not draw %s", path);
}

void draw_graph(const linnet_model *model, const options *o, const profile *p, const char *path) {
  diagram d = make_diagram(model, o, p);
  const char *extension = format(" %s ", extension_of(path));
  if (strcmp(path, "-") == 0) {
    write_dot(stdout, &d, p);
  } else if (strstr(" dot gv ", extension)) {
    FILE *out = create_file(path);
    write_dot(out, &d, p);
    finish_file(out, path);
  } else if (strstr(" svg png pdf ", extension)) {
    check_destination(path);
    render(&d, p, path);
  } else {
    fail_usage("cannot draw %s; its name must end in .dot, .svg, .png or .pdf", path);
  }
}
