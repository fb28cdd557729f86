/* NumPy's .npy files. */
#ifndef LINNET_CLI_NPY_H
#define LINNET_CLI_NPY_H

#include "common/files.h"

bool is_npy(const content *file);

/* Takes any version of the format, in C or Fortran order and in either byte order. */
linnet_tensor npy_read(const content *file);

/* Types that the format lacks, such as bfloat16, are written as float32, which holds them all. */
void npy_write(const char *path, const linnet_tensor *tensor);

#endif
