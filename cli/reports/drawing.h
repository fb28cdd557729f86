/* A model's graph as a picture, through Graphviz. */
#ifndef LINNET_CLI_DRAWING_H
#define LINNET_CLI_DRAWING_H

#include "reports/profile.h"

/* The path's extension is the format, and "-" is dot on stdout. A profile with steps groups the
   nodes into those, and colours them by back end and time. */
void draw_graph(const linnet_model *model, const options *o, const profile *p, const char *path);

#endif
