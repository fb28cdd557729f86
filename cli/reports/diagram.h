/* A copy of a graph in which each node is matched with the step that ran it. */
#ifndef LINNET_CLI_DIAGRAM_H
#define LINNET_CLI_DIAGRAM_H

#include "reports/profile.h"

enum { NONE = -1 };

/* A tensor, which arrows carry from the box that makes it. */
typedef struct wire {
  const char *type;
  int source; /* NONE for a constant */
} wire;

/* A node, or one of the graph's ports. */
typedef struct box {
  const char *op, *name, *fields;
  int id;
  bool is_port;
  int input_count;
  wire *inputs;
  const profile_step *step; /* NULL if it took none: it is a view, or was folded away */
} box;

typedef struct diagram {
  int box_count, wire_count;
  box *boxes;  /* in the order of the graph */
  wire *wires; /* by the id of the value */
} diagram;

diagram make_diagram(const linnet_model *model, const options *o, const profile *p);

#endif
