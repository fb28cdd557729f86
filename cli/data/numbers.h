/* Tensors written as text. */
#ifndef LINNET_CLI_NUMBERS_H
#define LINNET_CLI_NUMBERS_H

#include "common/files.h"

/* Reads numbers in row-major order into a tensor of the wanted type, whose one dynamic size follows
   from their count. `meaning` is NUMBERS_REAL, NUMBERS_STORED, or 0 if the user has not said. */
linnet_tensor numbers_read(const content *file, const linnet_tensor_info *wanted, int meaning);

#endif
