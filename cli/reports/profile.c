/* Each step's time beside its floor: the least that one core of this machine could take. */
#include "reports/profile.h"

#include "common/json.h"
#include "common/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double floor_seconds(const linnet_step_event *event, const linnet_machine *machine) {
  double rate = event->integer ? machine->integer_multiplies_per_second
                               : machine->float_multiplies_per_second;
  return fmax(event->multiplies / rate, event->bytes / machine->bytes_per_second);
}

static void record_step(void *context, const linnet_step_event *event) {
  profile *p = context;
  if (event->index < p->step_count) {
    p->steps[event->index].seconds = fmin(p->steps[event->index].seconds, event->seconds);
    return;
  }
  p->steps = grow(p->steps, p->step_count, sizeof *p->steps);
  p->steps[p->step_count++] = (profile_step){
      .name = format("%s", event->name),
      .op = format("%s", event->op),
      .backend = format("%s", event->backend),
      .kernel = format("%s", event->kernel),
      .output = event->output_count ? type_text(&event->outputs[0].info) : "",
      .node_count = event->node_count,
      .node_ids = memcpy(allocate(event->node_count, sizeof(int)), event->node_ids,
                         event->node_count * sizeof(int)),
      .multiplies = event->multiplies,
      .bytes = event->bytes,
      .floor = floor_seconds(event, &p->machine),
      .seconds = event->seconds,
  };
}

profile take_profile(job *j, int runs) {
  profile p = {0};
  linnet_error error;
  check(linnet_machine_measure(&p.machine, &error), &error);
  linnet_session_observe(j->session, record_step, &p);
  for (int run = 0; run < runs; run++)
    run_job(j);
  linnet_session_observe(j->session, NULL, NULL);
  return p;
}

static const char *kernel_text(const profile_step *step) {
  return printable(format("%s %s", step->backend, step->kernel));
}

/* The cells for the time, its share of the whole, the floor, and how near that is. */
static const char *time_cells(const profile_step *step, const profile_step *whole) {
  return format("%.1f\t%.1f%%\t%.1f\t%.0f%%", step->seconds * 1e6,
                100 * step->seconds / whole->seconds, step->floor * 1e6,
                100 * step->floor / fmax(step->seconds, 1e-9));
}

static int compare_longest_first(const void *first, const void *second) {
  const profile_step *a = first, *b = second;
  return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void print_kernel_totals(const profile *p, const profile_step *whole) {
  profile_step *totals = allocate(p->step_count, sizeof *totals);
  int count = 0;
  for (const profile_step *step = p->steps; step < p->steps + p->step_count; step++) {
    const char *kernel = kernel_text(step);
    int i = 0;
    while (i < count && strcmp(totals[i].kernel, kernel) != 0)
      i++;
    count += i == count;
    totals[i].kernel = kernel;
    totals[i].seconds += step->seconds;
    totals[i].floor += step->floor;
  }
  qsort(totals, count, sizeof *totals, compare_longest_first);
  word_list table = {0};
  append_word(&table, "kernel\tus\tshare\tfloor us\tof peak");
  for (int i = 0; i < count; i++)
    append_word(&table, format("%s\t%s", totals[i].kernel, time_cells(&totals[i], whole)));
  append_word(&table, format("all\t%s", time_cells(whole, whole)));
  puts("\nby kernel");
  print_table(&table, "lrrrr");
}

void print_profile(const profile *p) {
  enum { NAME_WIDTH = 40 };
  profile_step whole = {.seconds = 1e-12};
  for (int i = 0; i < p->step_count; i++) {
    whole.seconds += p->steps[i].seconds;
    whole.floor += p->steps[i].floor;
  }
  word_list table = {0};
  append_word(&table, "step\top\tkernel\toutput\tus\tshare\tfloor us\tof peak\tname");
  for (int i = 0; i < p->step_count; i++) {
    const profile_step *step = &p->steps[i];
    const char *name = printable(format("%.*s", NAME_WIDTH, step->name));
    append_word(&table, format("%d\t%s\t%s\t%s\t%s\t%s", i, step->op, kernel_text(step),
                               step->output, time_cells(step, &whole), name));
  }
  printf("\nsteps, each at its best, beside the floor for one %s core\n", p->machine.isa);
  print_table(&table, "rlllrrrrl");
  print_kernel_totals(p, &whole);
}

void write_profile(const profile *p) {
  json_open("steps", '[');
  for (int i = 0; i < p->step_count; i++) {
    const profile_step *step = &p->steps[i];
    json_open(NULL, '{');
    json_string("name", step->name);
    json_string("op", step->op);
    json_string("backend", step->backend);
    json_string("kernel", step->kernel);
    json_number("multiplies", step->multiplies);
    json_number("bytes", step->bytes);
    json_milliseconds("ms", step->seconds);
    json_milliseconds("floor_ms", step->floor);
    json_close('}');
  }
  json_close(']');
}
