/* A copy of a graph in which each node is matched with the step that ran it. */
#include "reports/diagram.h"

#include "common/text.h"

#include <string.h>

static box *add_box(diagram *d, const char *op, const char *name, const char *fields) {
  d->boxes = grow(d->boxes, d->box_count, sizeof *d->boxes);
  box *b = &d->boxes[d->box_count++];
  *b = (box){format("%s", op), format("%s", name), format("%s", fields)};
  return b;
}

static void add_inputs(const diagram *d, box *b, const linnet_value_view *values, int count) {
  b->inputs = allocate(count, sizeof *b->inputs);
  for (const linnet_value_view *value = values; value < values + count; value++) {
    if (value->id < 0)
      continue;
    bool is_made = value->id < d->wire_count && d->wires[value->id].type;
    b->inputs[b->input_count++] =
        is_made ? d->wires[value->id] : (wire){type_text(&value->info), NONE};
  }
}

/* To the latest box. */
static void add_outputs(diagram *d, const linnet_value_view *values, int count) {
  for (const linnet_value_view *value = values; value < values + count; value++) {
    for (; d->wire_count <= value->id; d->wire_count++)
      d->wires = grow(d->wires, d->wire_count, sizeof *d->wires);
    if (value->id >= 0)
      d->wires[value->id] = (wire){type_text(&value->info), d->box_count - 1};
  }
}

static void add_node(void *context, const linnet_node_view *node) {
  diagram *d = context;
  if (strcmp(node->op, "input") == 0) {
    for (int i = 0; i < node->output_count; i++) {
      add_box(d, node->op, node->outputs[i].name, "")->is_port = true;
      add_outputs(d, &node->outputs[i], 1);
    }
  } else if (strcmp(node->op, "output") == 0) {
    for (int i = 0; i < node->input_count; i++) {
      box *b = add_box(d, node->op, node->inputs[i].name, "");
      b->is_port = true;
      add_inputs(d, b, &node->inputs[i], 1);
    }
  } else {
    box *b = add_box(d, node->op, node->name, node->fields);
    b->id = node->id;
    add_inputs(d, b, node->inputs, node->input_count);
    add_outputs(d, node->outputs, node->output_count);
  }
}

/* Planning may spread a node over several steps. The longest of them stands for it. */
static void match_steps(const diagram *d, const profile *p) {
  int most = 0;
  for (const box *b = d->boxes; b < d->boxes + d->box_count; b++)
    most = b->id > most ? b->id : most;
  const profile_step **longest = allocate(most + 1, sizeof *longest);
  for (const profile_step *step = p->steps; step < p->steps + p->step_count; step++)
    for (const int *id = step->node_ids; id < step->node_ids + step->node_count; id++)
      if (*id >= 0 && (!longest[*id] || longest[*id]->seconds < step->seconds))
        longest[*id] = step;
  for (box *b = d->boxes; b < d->boxes + d->box_count; b++)
    b->step = b->is_port ? NULL : longest[b->id];
}

diagram make_diagram(const linnet_model *model, const options *o, const profile *p) {
  diagram d = {0};
  visit_nodes(model, o, add_node, &d);
  match_steps(&d, p);
  return d;
}
