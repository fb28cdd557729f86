/* linnet inspect: a model's ports, operators and nodes. */
#include "common/json.h"
#include "common/text.h"
#include "reports/drawing.h"
#include "reports/placement.h"

#include <ctype.h>
#include <string.h>

typedef struct tally {
  const char *op;
  int count;
} tally;

typedef struct census {
  int op_count, node_count;
  size_t model_bytes, arena_bytes; /* if they were asked for */
  tally *ops;                      /* in order of first appearance */
} census;

/* A visit shows the graph's inputs and outputs as nodes too. */
static bool is_operator(const linnet_node_view *node) {
  return strcmp(node->op, "input") != 0 && strcmp(node->op, "output") != 0;
}

static void count_node(void *context, const linnet_node_view *node) {
  if (!is_operator(node))
    return;
  census *c = context;
  int i = 0;
  while (i < c->op_count && strcmp(c->ops[i].op, node->op) != 0)
    i++;
  if (i == c->op_count) {
    c->ops = grow(c->ops, c->op_count++, sizeof *c->ops);
    c->ops[i].op = format("%s", node->op);
  }
  c->ops[i].count++;
  c->node_count++;
}

static void plan_memory(const options *given, census *c) {
  options o = *given;
  o.random = true;
  job j = start_job(&o, false);
  linnet_error error;
  check(linnet_session_prepare(j.session, j.inputs, NULL, &error), &error);
  c->arena_bytes = linnet_session_arena_bytes(j.session);
  c->model_bytes = linnet_model_memory_bytes(j.model) - c->arena_bytes;
}

/* As text */

static void add_ports(word_list *table, const char *role, const linnet_port *ports, int count) {
  for (const linnet_port *port = ports; port < ports + count; port++) {
    const char *name = port->alias ? format("%s (%s)", port->name, port->alias) : port->name;
    append_word(table, format("%s\t%s\t%s\t%s", role, printable(name), type_text(&port->info),
                              quantization_text(&port->info.quantization)));
  }
}

static const char *operands_text(const linnet_value_view *values, int count, bool with_types) {
  const char *text = "";
  for (const linnet_value_view *value = values; value < values + count; value++) {
    const char *item = value->id < 0 ? "-" : format("%%%d", value->id);
    if (value->is_constant)
      item = type_text(&value->info);
    else if (with_types && value->id >= 0)
      item = format("%s %s", item, type_text(&value->info));
    text = format("%s%s%s", text, *text ? ", " : "", item);
  }
  return text;
}

static void print_node(void *context, const linnet_node_view *node) {
  (void)context;
  printf("  %s%s%s(%s)", operands_text(node->outputs, node->output_count, true),
         node->output_count ? " = " : "", node->op,
         operands_text(node->inputs, node->input_count, false));
  if (*node->fields)
    printf(" %s", printable(node->fields));
  if (node->output_count && is_operator(node))
    printf("  \"%s\"", printable(node->outputs[0].name));
  putchar('\n');
}

static void print_model(const linnet_model *model, const census *c, const options *o) {
  const linnet_model_info *info = linnet_model_describe(model);
  printf("%s: %s, %d nodes %s", printable(o->model), info->format, c->node_count,
         o->unoptimized ? "as read" : "after optimization");
  puts(info->variable_count ? ", with state that lasts between runs" : "");
  for (int i = 0; i < info->signature_count; i++) {
    const linnet_signature *signature = &info->signatures[i];
    printf("\nsignature%s%s\n", *signature->name ? " " : "", printable(signature->name));
    word_list ports = {0};
    add_ports(&ports, "input", signature->inputs, signature->input_count);
    add_ports(&ports, "output", signature->outputs, signature->output_count);
    print_table(&ports, "llll");
  }
  word_list ops = {0}, metadata = {0};
  for (int i = 0; i < c->op_count; i++)
    append_word(&ops, format("%d\t%s", c->ops[i].count, printable(c->ops[i].op)));
  puts("\noperators");
  print_table(&ops, "rl");
  for (int i = 0; i < info->metadata_count; i++) {
    const linnet_metadata *entry = &info->metadata[i];
    bool is_short_text = entry->size < 80 && isprint((unsigned char)entry->bytes[0]);
    const char *value = is_short_text ? printable(entry->bytes) : format("%zu bytes", entry->size);
    append_word(&metadata, format("%s\t%s", printable(entry->key), value));
  }
  if (metadata.count)
    puts("\nmetadata");
  print_table(&metadata, "ll");
  if (o->memory) {
    word_list memory = {0};
    append_word(&memory, format("weights and plan\t%s", bytes_text(c->model_bytes)));
    append_word(&memory, format("working memory of each session\t%s", bytes_text(c->arena_bytes)));
    puts("\nmemory");
    print_table(&memory, "lr");
  }
  if (o->nodes) {
    puts("\nnodes");
    visit_nodes(model, o, print_node, NULL);
  }
  if (o->backends.count)
    report_placement(o);
}

/* As JSON */

static void write_ports(const char *key, const linnet_port *ports, int count) {
  json_open(key, '[');
  for (const linnet_port *port = ports; port < ports + count; port++) {
    json_open(NULL, '{');
    json_tensor_members(port->name, &port->info);
    if (port->alias)
      json_string("alias", port->alias);
    json_close('}');
  }
  json_close(']');
}

static void write_operands(const char *key, const linnet_value_view *values, int count) {
  json_open(key, '[');
  for (const linnet_value_view *value = values; value < values + count; value++) {
    json_open(NULL, '{');
    json_number("id", value->id);
    if (value->id >= 0)
      json_tensor_members(value->name, &value->info);
    json_close('}');
  }
  json_close(']');
}

static void write_node(void *context, const linnet_node_view *node) {
  (void)context;
  json_open(NULL, '{');
  json_string("name", node->name);
  json_string("op", node->op);
  json_string("fields", node->fields);
  write_operands("inputs", node->inputs, node->input_count);
  write_operands("outputs", node->outputs, node->output_count);
  json_close('}');
}

static void write_model(const linnet_model *model, const census *c, const options *o) {
  const linnet_model_info *info = linnet_model_describe(model);
  json_open(NULL, '{');
  json_string("format", info->format);
  json_number("variables", info->variable_count);
  json_open("signatures", '[');
  for (int i = 0; i < info->signature_count; i++) {
    const linnet_signature *signature = &info->signatures[i];
    json_open(NULL, '{');
    json_string("name", signature->name);
    write_ports("inputs", signature->inputs, signature->input_count);
    write_ports("outputs", signature->outputs, signature->output_count);
    json_close('}');
  }
  json_close(']');
  json_open("operators", '{');
  for (int i = 0; i < c->op_count; i++)
    json_number(c->ops[i].op, c->ops[i].count);
  json_close('}');
  if (o->memory) {
    json_number("model_bytes", c->model_bytes);
    json_number("arena_bytes", c->arena_bytes);
  }
  if (o->nodes) {
    json_open("nodes", '[');
    visit_nodes(model, o, write_node, NULL);
    json_close(']');
  }
  if (o->backends.count)
    report_placement(o);
  json_close('}');
}

/* As a picture */

typedef struct timed_run {
  options options;
  profile profile;
} timed_run;

static void time_steps(void *context) {
  enum { MOST_RUNS = 10 };
  timed_run *t = context;
  job j = start_job(&t->options, false);
  t->profile = take_profile(&j, run_job(&j) < 0.1 ? MOST_RUNS : 1);
}

/* A model that does not run on noise still has a graph to show. */
static void draw(const linnet_model *model, const options *o) {
  enum { PATIENCE_SECONDS = 10 };
  timed_run t = {*o};
  t.options.random = true;
  t.options.timeout = o->timeout ? o->timeout : PATIENCE_SECONDS;
  if (!o->untimed && !attempt(time_steps, &t))
    note("drawing it without back ends and times");
  draw_graph(model, o, &t.profile, o->drawing);
}

static void inspect(const options *o) {
  linnet_model *model = load_model(o);
  if (o->drawing) {
    draw(model, o);
    return;
  }
  census c = {0};
  visit_nodes(model, o, count_node, &c);
  if (o->memory)
    plan_memory(o, &c);
  (o->json ? write_model : print_model)(model, &c, o);
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's ports and operators and what runs where, or draw its graph",
    .arguments = "MODEL [OPTIONS]",
    .options = SESSION_OPTIONS "nodes memory draw no-times json ",
    .examples = "  linnet inspect model.tflite\n"
                "  linnet inspect model.onnx --nodes --no-optimize\n"
                "  linnet inspect model.onnx --draw graph.svg\n"
                "  linnet inspect model.onnx --memory --shape 8x3x224x224\n"
                "  linnet inspect model.onnx --backends opencl,cpu,reference\n",
    .run = inspect,
};
