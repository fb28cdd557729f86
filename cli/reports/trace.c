/* Profiles in the Chrome trace format, which Perfetto opens. */
#include "common/files.h"
#include "common/json.h"
#include "reports/profile.h"

static void write_event(const profile_step *step, double start) {
  json_open(NULL, '{');
  json_string("name", format("%s %s", step->op, step->name));
  json_string("cat", step->backend);
  json_string("ph", "X");
  json_number("pid", 1);
  json_number("tid", 1);
  json_number("ts", start * 1e6);
  json_number("dur", step->seconds * 1e6);
  json_open("args", '{');
  json_string("kernel", step->kernel);
  json_number("multiplies", step->multiplies);
  json_number("bytes", step->bytes);
  json_close('}');
  json_close('}');
}

void save_trace(const profile *p, const char *path) {
  FILE *file = create_file(path);
  json_send_to(file);
  json_open(NULL, '{');
  json_open("traceEvents", '[');
  double start = 0;
  for (int i = 0; i < p->step_count; start += p->steps[i++].seconds)
    write_event(&p->steps[i], start);
  json_close(']');
  json_close('}');
  json_send_to(NULL);
  finish_file(file, path);
}
