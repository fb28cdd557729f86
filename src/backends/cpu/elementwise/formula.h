/* A formula computes several elementwise nodes in one pass: each instruction is a kernel call on a
   piece that is small enough for all values in between to stay in L1. */
#ifndef LINNET_BACKENDS_CPU_FORMULA_H
#define LINNET_BACKENDS_CPU_FORMULA_H

#include "backends/cpu/elementwise/cluster.h"
#include "backends/cpu/elementwise/sweep.h"
#include "backends/cpu/kernels/elementwise.h"

/* Slot 0 is the output, the inputs follow, and slots from MAX_SWEPT on are buffers. */
enum {
  MAX_FORMULA_INPUTS = MAX_SWEPT - 1,
  MAX_FORMULA_NODES = MAX_CLUSTER_NODES,
  /* A node may widen its operands, compute and narrow. */
  MAX_INSTRUCTIONS = MAX_FORMULA_NODES * (MAX_ARITY + 2),
  MAX_SLOTS = MAX_SWEPT + MAX_INSTRUCTIONS,
};

typedef struct instruction {
  elementwise_function *kernel;
  float alpha, beta;
  uint8_t result, operands[MAX_ARITY];
  uint8_t result_size;
} instruction;

typedef struct formula {
  const cpu_isa *isa;
  int input_count, buffer_count, instruction_count;
  uint8_t sizes[MAX_SWEPT];  /* of the elements of the output and of the inputs */
  size_t piece, piece_bytes; /* the elements in a piece, and the room for one */
  double seconds;            /* roughly, for each element */
  instruction instructions[];
} formula;

/* Whether a node is elementwise, of types and a function that there are kernels for. */
bool formula_accepts(const node *n);

/* The nodes are in the graph's order, and the last one gives the output. `inputs` holds each value
   that they read but do not make. */
linnet_status formula_compile(compiler *c, node *const *nodes, int node_count, value *const *inputs,
                              int input_count, const formula **result);

/* Sets the size of a piece, once all else is known. */
void formula_choose_piece(formula *p, size_t widest_element);

/* A `visit` for a sweep. The output may be one of the inputs. */
void formula_run(const void *context, const planes *p);

#endif
