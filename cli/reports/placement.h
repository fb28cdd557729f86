/* Which back end runs each node, and why no earlier one does. */
#ifndef LINNET_CLI_PLACEMENT_H
#define LINNET_CLI_PLACEMENT_H

#include "command.h"

/* Runs the model once on the options' back ends, since data may decide what there is to run. Prints
   a table, or writes the JSON member "placement". */
void report_placement(const options *o);

#endif
