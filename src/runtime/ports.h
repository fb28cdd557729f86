/* Checks the caller's tensors against a model's ports. */
#ifndef LINNET_RUNTIME_PORTS_H
#define LINNET_RUNTIME_PORTS_H

#include <linnet/linnet.h>

#include "base/arena.h"
#include "graph/tensor.h"

/* The result has the port's quantization, whatever the caller's tensor says. */
linnet_status port_take_input(const linnet_port *port, const linnet_tensor *given, bool needs_data,
                              tensor *taken, linnet_error *err);

/* For an output that has data. Its shape is checked once the result's is known. */
linnet_status port_take_output(const linnet_port *port, const linnet_tensor *given, tensor *taken,
                               linnet_error *err);

/* Room to sort a signature's tensors by address. Inputs are numbered first, and then outputs. */
typedef struct port_spans {
  uint64_t *begins, *ends;
  int64_t *order;
} port_spans;

linnet_status port_spans_init(port_spans *spans, const linnet_signature *ports, arena *a,
                              linnet_error *err);

/* Fails if the memory that an output with data spans has a byte in common with an input's. */
linnet_status ports_check_overlap(const port_spans *spans, const linnet_signature *ports,
                                  const tensor *inputs, const tensor *outputs, linnet_error *err);

#endif
