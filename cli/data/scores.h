/* An output read as rows of class scores: the best classes, and their labels. */
#ifndef LINNET_CLI_SCORES_H
#define LINNET_CLI_SCORES_H

#include "common/support.h"

/* The lines of a text file, without the blanks around them. */
word_list read_labels(const char *path);

/* The classes lie along the last axis that is longer than 1. */
int64_t class_count(const linnet_tensor_info *info);

/* Shows the `top` best classes of each row, as a table or as the JSON member "top". The labels are
   used if there is one for each class. */
void show_top(const linnet_tensor *scores, int top, const word_list *labels, bool as_json);

#endif
