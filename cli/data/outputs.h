/* Showing and saving the outputs of a job's latest run. */
#ifndef LINNET_CLI_OUTPUTS_H
#define LINNET_CLI_OUTPUTS_H

#include "job.h"

/* Files are numbered, since a port's name could be any path. Fails, and writes nothing, if that
   would leave an earlier run's files among them. */
void save_outputs(const job *j, const char *folder);

/* Whether any file in the folder is named as save_outputs names them. */
bool holds_outputs(const char *folder);

/* The lines of the labels file, as one label for each class of some output. */
word_list matching_labels(const job *j, const word_list *lines);

/* As text, or as the JSON member "outputs". */
void show_outputs(const job *j, const word_list *labels);

#endif
