/* A gather that reads its indices from before they were broadcast. */
#ifndef LINNET_BACKENDS_CPU_GATHER_H
#define LINNET_BACKENDS_CPU_GATHER_H

#include "backends/cpu/cpu.h"

/* Exporters pick whole rows by repeating each index along them. Whether a broadcast does just that,
   for a follower that gathers or scatters elements. */
bool repeats_indices(const compiler *c, const node *broadcast);

/* Absorbs that follower. */
linnet_status compile_repeated_indices(compiler *c, node *broadcast);

#endif
