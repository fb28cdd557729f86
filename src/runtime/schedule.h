/* A schedule is a static graph made ready to run: its steps, where each tensor lies, and how the
   work is cut into tiles. Each phase of making one has a file, named below. */
#ifndef LINNET_RUNTIME_SCHEDULE_H
#define LINNET_RUNTIME_SCHEDULE_H

#include "runtime/cost.h"
#include "runtime/engine.h"
#include "runtime/pace.h"

/* What a task costs before it does anything, in elements or multiplies. */
enum { TASK_WORK = 100 };

/* A step, with its tensors and its tiles. */
typedef struct placed_step {
  const step *step;
  tensor *inputs, *outputs;
  int row_cuts, channel_cuts;
} placed_step;

/* What runs between two events of the observer: one group's steps in turn, or a depth-first chain.
   All the operands of a task are in memory for the whole of it. */
typedef struct task {
  const backend *backend;
  node **nodes;
  placed_step *steps;
  int node_count, step_count;
  struct chain *chain;
  double work; /* elements and multiplies */

  /* A fork is two runs of tasks, of one length, that go side by side. */
  int branch_length; /* in its first task; else 0 */
  int left_in_fork;  /* in each of them: the tasks from this one to its end */
} task;

/* Where a value lies: at an offset from its root, which is the value that owns the memory. */
typedef struct place {
  value *root;    /* NULL until it is placed */
  int64_t offset; /* in bytes */
  int64_t strides[MAX_RANK];
  layout demand;      /* the strictest among the steps that touch it */
  layout read_demand; /* and among those that read it */
  bool is_copied;     /* whether a step that only copies is among them */
  bool is_shared;     /* whether another value lies in this one's memory */
  bool in_chain;      /* only a few of its rows exist at a time, in a thread's scratch */
  int port;           /* for an input or output of the graph, 1 + its index among them all */
} place;

/* A tensor whose address follows a base that can change between runs. */
typedef struct relocation {
  tensor *tensor;
  int port;
  int64_t offset;
} relocation;

typedef struct schedule {
  arena *arena;
  graph *graph;
  uint8_t *owners; /* by node id: the back end's place in the session's list */
  task *tasks;
  int task_count;
  place *places; /* by value id */

  relocation *in_ports, *in_workspace;
  int in_port_count, in_workspace_count;
  const char *workspace; /* what `in_workspace` was last applied to */
  size_t workspace_size, scratch_size;
  double work; /* of all its nodes */

  bool uses_threads;
  int thread_count;     /* that its widest job can occupy */
  double saved_seconds; /* by using them, roughly */
  int *shared_tiles; /* of each task that is one job for the threads; else 0, as after the last */

  /* Where threads may or may not gain, the schedule does without, and has a twin that uses them. */
  struct schedule *shared;
  bool is_eager; /* whether the twin is expected to be faster */
  pace pace;
} schedule;

/* The graph's outputs must be distinct results of its nodes. The ports give strides alone. Strided
   ports must be read or written by an identity transpose and nothing else. */
linnet_status schedule_create(schedule *s, engine *e, graph *g, const tensor *inputs,
                              const tensor *outputs, linnet_error *err);

/* Makes the workspace and the engine's scratch large enough. A run does this too. */
linnet_status schedule_reserve(schedule *s, engine *e, block *workspace, linnet_error *err);

/* `ports` holds the addresses of the graph's inputs, and then of its outputs. */
linnet_status schedule_run(schedule *s, engine *e, block *workspace, void *const *ports,
                           linnet_error *err);

/* The phases, in order */

/* partition.c: gives each node to a back end, and numbers the nodes in order. */
linnet_status schedule_partition(schedule *s, const engine *e, linnet_error *err);

/* groups.c: has the back ends make the tasks. */
linnet_status schedule_groups(schedule *s, const engine *e, linnet_error *err);

/* views.c: places every value, and drops the copies that shared memory makes needless. */
linnet_status schedule_views(schedule *s, const tensor *inputs, const tensor *outputs,
                             linnet_error *err);

/* chain.c: joins tasks into depth-first chains. */
linnet_status schedule_chains(schedule *s, const engine *e, linnet_error *err);

/* forks.c: pairs off branches that the threads could not share otherwise. */
void schedule_forks(schedule *s, const engine *e);

/* tiling.c: cuts the other steps for the threads. */
linnet_status schedule_tiles(schedule *s, const engine *e, linnet_error *err);

/* memory.c: lays the roots out in the workspace, and makes the steps' tensors. */
linnet_status schedule_memory(schedule *s, linnet_error *err);

/* Says why each back end before `owner` does not run the node. */
void explain_owner(const engine *e, const node *n, int owner, const char *separator, text *out);

/* A rough time on one core. */
double tasks_seconds(const task *tasks, int count);

static inline int step_tiles(const placed_step *p) { return p->row_cuts * p->channel_cuts; }

/* A step's inputs and then its outputs, as one sequence. */
static inline int step_operand_count(const step *s) { return s->input_count + s->output_count; }
static inline const operand *step_operand(const step *s, int index) {
  return index < s->input_count ? &s->inputs[index] : &s->outputs[index - s->input_count];
}

#endif
