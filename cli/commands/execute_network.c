/* linnet execute-network: runs the command lines of Arm NN's ExecuteNetwork. */
#include "common/files.h"
#include "common/tensor.h"
#include "common/text.h"
#include "data/npy.h"
#include "reports/arm_nn_reports.h"
#include "reports/drawing.h"

#include <string.h>

typedef struct execution {
  job job;
  const arm_nn_options *given;
  int *input_order, *output_order; /* the ports, as the command line lists them */
  int output_count;
  int set_count;
  linnet_tensor *sets; /* the inputs of each run, which are used in rotation */
  timeline whole, *steps;
  int step_count;
} execution;

static void try_session(void *o) { open_job(o, false); }

/* As in Arm NN, a back end that this machine lacks is passed over if others are listed. */
static bool is_available(const options *o, const char *name) {
  if (strncmp(name, "Cpu", strlen("Cpu")) == 0 || o->backends.count == 1)
    return true;
  options alone = *o;
  alone.backends = (word_list){2, (const char *[]){name, "reference", NULL}};
  const void *mark = memory_mark();
  bool works = attempt(try_session, &alone);
  memory_release(mark);
  if (!works)
    note("going on without %s", name);
  return works;
}

/* Linnet's faster back ends leave the rarer operators to the reference, so that is always last. */
static word_list choose_backends(const options *o) {
  word_list chosen = {0};
  for (int i = 0; i < o->backends.count; i++)
    if (is_available(o, o->backends.words[i]))
      append_word(&chosen, o->backends.words[i]);
  if (o->backends.count && !chosen.count)
    fail("none of the back ends %s is available", join_words(&o->backends, ", "));
  if (chosen.count)
    append_word(&chosen, "reference");
  return chosen;
}

/* A port goes by its name, its name in the signature, or its binding id. */
static int find_port(const linnet_port *ports, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (strcmp(ports[i].name, name) == 0)
      return i;
  for (int i = 0; i < count; i++)
    if ((ports[i].alias && strcmp(ports[i].alias, name) == 0) ||
        strcmp(format("%d", ports[i].id), name) == 0)
      return i;
  fail_usage("'%s' is none of %s", name, port_names(ports, count));
}

static int *port_order(const linnet_port *ports, int count, const word_list *names) {
  int *order = allocate(count + names->count, sizeof *order);
  for (int i = 0; i < (names->count ? names->count : count); i++) {
    order[i] = names->count ? find_port(ports, count, names->words[i]) : i;
    for (int earlier = 0; earlier < i; earlier++)
      if (order[earlier] == order[i])
        fail_usage("'%s' is named twice", ports[order[i]].name);
  }
  return order;
}

static void check_count(const char *option, int given, int ports, bool rotates) {
  if (given && given != ports && !(rotates && ports && given % ports == 0))
    fail_usage("%s lists %d, but needs %s%d", option, given, rotates ? "a multiple of " : "",
               ports);
}

static void assign_ports(execution *e) {
  const linnet_signature *s = e->job.signature;
  const arm_nn_options *given = e->given;
  word_list shapes = {0};
  if (given->shapes)
    split_words(&shapes, given->shapes, ":");
  e->output_count = given->output_names.count ? given->output_names.count : s->output_count;
  check_count("--input-name", given->input_names.count, s->input_count, false);
  check_count("--input-tensor-shape", shapes.count, s->input_count, false);
  check_count("--input-tensor-data", e->job.options->inputs.count, s->input_count, true);
  check_count("--write-outputs-to-file", given->output_files.count, e->output_count, true);
  e->input_order = port_order(s->inputs, s->input_count, &given->input_names);
  e->output_order = port_order(s->outputs, s->output_count, &given->output_names);
  for (int i = 0; i < shapes.count; i++)
    e->job.shapes[e->input_order[i]] = shapes.words[i];
}

static void read_inputs(execution *e) {
  const word_list *files = &e->job.options->inputs;
  int count = e->job.signature->input_count;
  e->set_count = files->count ? files->count / count : 1;
  e->sets = allocate((size_t)e->set_count * count, sizeof *e->sets);
  for (int i = 0; i < e->set_count * count; i++) {
    int port = e->input_order[i % count];
    linnet_tensor input = make_input(&e->job, port, files->count ? files->words[i] : NULL);
    e->sets[i - i % count + port] = files->count ? input : new_tensor(&input.info);
  }
  if (!files->count)
    note("no --input-tensor-data is given, so the inputs are zeros");
}

static void observe_step(void *context, const linnet_step_event *event) {
  execution *e = context;
  if (e->given->print_steps)
    print_step_results(event);
  if (event->index == e->step_count) {
    e->steps = grow(e->steps, e->step_count++, sizeof *e->steps);
    e->steps[event->index].label = format("%s %s %s", event->backend, event->op, event->name);
  }
  add_time(&e->steps[event->index], event->seconds);
}

static void write_output(const char *path, const char *name, const linnet_tensor *output) {
  if (strcmp(extension_of(path), "npy") == 0) {
    npy_write(path, output);
    return;
  }
  FILE *file = create_file(path);
  write_tensor_text(file, name, output, "%.9g ");
  finish_file(file, path);
}

static void give_outputs(const execution *e, int64_t run) {
  const word_list *files = &e->given->output_files;
  const void *mark = memory_mark();
  for (int i = 0; i < e->output_count; i++) {
    const char *name = e->job.signature->outputs[e->output_order[i]].name;
    linnet_tensor output = e->job.outputs[e->output_order[i]];
    if (e->job.options->real)
      output = dequantized(&output);
    if (files->count)
      write_output(files->words[(run * e->output_count + i) % files->count], name, &output);
    if (!e->given->silent) {
      write_tensor_text(stdout, name, &output, "%f ");
      putchar('\n');
    }
  }
  memory_release(mark);
}

/* As in Arm NN, planning and packing count as loading, and not as the first inference. */
static void prepare(execution *e) {
  linnet_error error;
  e->job.inputs = e->sets;
  double start = clock_seconds();
  check(linnet_session_prepare(e->job.session, e->job.inputs, NULL, &error), &error);
  note("Initialization time: %.2f ms", (e->job.load_seconds + clock_seconds() - start) * 1e3);
}

static void draw_beside_model(execution *e) {
  const options *o = e->job.options;
  int extension = strlen(extension_of(o->model));
  int stem = (int)strlen(o->model) - extension - (extension > 0);
  const char *path = format("%.*s.dot", stem, o->model);
  if (strcmp(path, o->model) == 0)
    fail("the drawing would replace the model %s; rename that", path);
  profile p = take_profile(&e->job, 1);
  linnet_session_reset(e->job.session);
  draw_graph(e->job.model, o, &p, path);
  note("wrote %s", path);
}

static void run_all(execution *e) {
  const options *o = e->job.options;
  double threshold = e->given->threshold_milliseconds;
  int slow_runs = 0, runs = o->runs ? o->runs : 1;
  if (o->profile || e->given->print_steps)
    linnet_session_observe(e->job.session, observe_step, e);
  for (int run = 0; run < runs; run++) {
    e->job.inputs = &e->sets[run % e->set_count * e->job.signature->input_count];
    double seconds = run_job(&e->job);
    add_time(&e->whole, seconds);
    give_outputs(e, run);
    note("Inference time: %.2f ms", seconds * 1e3);
    slow_runs += threshold > 0 && seconds * 1e3 > threshold;
  }
  if (o->profile)
    print_event_profile(&e->whole, e->steps, e->step_count);
  if (slow_runs)
    fail("%d of %d runs took longer than the threshold time of %g ms", slow_runs, runs, threshold);
}

static void execute_network(const options *given) {
  if (!given->model)
    fail_usage("no model is given with -m; see 'linnet --help'");
  options o = *given;
  o.backends = choose_backends(given);
  o.dynamic_inputs = o.arm_nn.shapes != NULL;
  o.numbers = o.arm_nn.quantize ? NUMBERS_REAL : NUMBERS_STORED;
  execution e = {open_job(&o, false), &o.arm_nn, .whole.label = "inference_measurements"};
  assign_ports(&e);
  read_inputs(&e);
  prepare(&e);
  if (o.arm_nn.draw)
    draw_beside_model(&e);
  run_all(&e);
}

const command execute_network_command = {
    .name = "execute-network",
    .summary = "Run a command line of Arm NN's ExecuteNetwork",
    .arguments = "-m MODEL [OPTIONS]",
    .examples = "  linnet execute-network -m model.tflite -c CpuAcc -I 10 -N\n"
                "  linnet -m model.armnn -c CpuAcc,CpuRef -d a.txt,b.txt -w result.txt\n"
                "  ExecuteNetwork -m model.tflite -c GpuAcc,CpuAcc -d floats.txt -q -l\n",
    .run = execute_network,
};
