/* The files in a folder, as the inputs of one run each. */
#ifndef LINNET_CLI_BATCH_H
#define LINNET_CLI_BATCH_H

#include "job.h"

/* Runs each file of the inputs that were given as folders. A bad file does not stop the others. */
void run_folders(job *j, const word_list *labels);

#endif
