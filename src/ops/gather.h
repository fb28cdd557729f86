/* What back ends need to know of a gather or a scatter. */
#ifndef LINNET_OPS_GATHER_H
#define LINNET_OPS_GATHER_H

#include "graph/graph.h"

/* How either operator picks, with negative numbers of axes resolved. */
linnet_gather gather_picking(const node *n);

linnet_status gather_index_error(const node *n, int64_t index, int axis, linnet_error *err);

#endif
