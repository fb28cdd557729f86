/* Lays values out in one workspace, reusing the memory of those that no later task reads. */
#include <string.h>

#include "runtime/schedule.h"

/* The memory of one root. Those in use form a list in order of address. */
typedef struct buffer {
  int64_t offset, size; /* the size is 0 until it is laid out */
  int last_task;
  struct buffer *above;
} buffer;

typedef struct workspace_layout {
  schedule *schedule;
  buffer *buffers; /* by value id */
  int task;
  /* The list's head. All below its end is settled for good. */
  buffer floor;
} workspace_layout;

/* Takes the lowest gap, which is the likeliest to be in cache still. */
static void lay_out(workspace_layout *w, buffer *b, int64_t size) {
  enum { MOST_VISITS = 2048 };
  b->size = round_up(max_i64(size, 1), MEMORY_ALIGNMENT);
  buffer *below = &w->floor;
  for (int visits = 1; below->above; visits++) {
    buffer *next = below->above;
    if (next->last_task < w->task) {
      below->above = next->above;
      continue;
    }
    if (next->offset - (below->offset + below->size) >= b->size)
      break;
    below = next;
    if (visits >= MOST_VISITS) { /* giving up on these keeps planning linear */
      w->floor = *below;
      below = &w->floor;
    }
  }
  b->offset = below->offset + below->size;
  b->above = below->above;
  below->above = b;
  schedule *s = w->schedule;
  s->workspace_size = (size_t)max_i64((int64_t)s->workspace_size, b->offset + b->size);
}

/* The bytes from a root's first element to the end of its last. */
static int64_t root_span(const value *root, const place *p) {
  int64_t last = 0;
  for (int axis = 0; axis < root->info.rank; axis++)
    last += max_i64(root->info.dims[axis] - 1, 0) * p->strides[axis];
  return (last + 1) * (int64_t)linnet_dtype_size(root->info.dtype);
}

static linnet_status place_tensor(workspace_layout *w, const value *v, tensor *t,
                                  linnet_error *err) {
  schedule *s = w->schedule;
  const place *p = &s->places[v->id];
  const place *root_place = &s->places[p->root->id];
  t->info = v->info;
  memcpy(t->strides, p->strides, sizeof t->strides);
  if (p->in_chain)
    return LINNET_OK;

  if (p->root->constant) {
    const char *data = value_data(p->root);
    if (!data)
      return budget_exhausted(s->arena->budget, err);
    t->data = (void *)(data + p->offset);
  } else if (root_place->port) {
    s->in_ports[s->in_port_count++] = (relocation){t, root_place->port - 1, p->offset};
  } else {
    buffer *b = &w->buffers[p->root->id];
    if (b->size == 0)
      lay_out(w, b, root_span(p->root, root_place));
    s->in_workspace[s->in_workspace_count++] = (relocation){t, 0, b->offset + p->offset};
  }
  return LINNET_OK;
}

static linnet_status place_step(workspace_layout *w, placed_step *p, linnet_error *err) {
  TRY_NEW(p->inputs, w->schedule->arena, step_operand_count(p->step), err);
  p->outputs = p->inputs + p->step->input_count;
  for (int i = 0; i < step_operand_count(p->step); i++)
    if (step_operand(p->step, i)->value)
      TRY(place_tensor(w, step_operand(p->step, i)->value, &p->inputs[i], err));
  return LINNET_OK;
}

/* Returns the number of operands. */
static int64_t find_last_tasks(const schedule *s, buffer *buffers) {
  int64_t operands = 0;
  for (int index = 0; index < s->task_count; index++) {
    const task *t = &s->tasks[index];
    int last = t->left_in_fork ? index + t->left_in_fork - 1 : index;
    for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
      for (int i = 0; i < step_operand_count(p->step); i++, operands++)
        if (step_operand(p->step, i)->value)
          buffers[s->places[step_operand(p->step, i)->value->id].root->id].last_task = last;
  }
  return operands;
}

linnet_status schedule_memory(schedule *s, linnet_error *err) {
  workspace_layout w = {.schedule = s};
  TRY_NEW(w.buffers, s->arena, s->graph->value_count, err);
  int64_t operands = find_last_tasks(s, w.buffers);
  TRY_NEW(s->in_ports, s->arena, operands, err);
  TRY_NEW(s->in_workspace, s->arena, operands, err);
  for (; w.task < s->task_count; w.task++)
    for (int i = 0; i < s->tasks[w.task].step_count; i++)
      TRY(place_step(&w, &s->tasks[w.task].steps[i], err));
  return LINNET_OK;
}
