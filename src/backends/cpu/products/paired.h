/* A product against constant weights by the paired tile; see kernels/paired.h. */
#ifndef LINNET_BACKENDS_CPU_PAIRED_H
#define LINNET_BACKENDS_CPU_PAIRED_H

#include "backends/cpu/kernels/paired.h"
#include "backends/cpu/products/product.h"

/* The kernels, if they would speed up that product for enough rows; otherwise NULL. */
const paired_kernels *paired_choose(const cpu_isa *isa, const product *p);

/* With fewer rows, reading the weights takes longer than either tile. */
enum { PAIRED_FEWEST_ROWS = 24 };

/* The balance is what the tile needs to know of the panels. Its size is in floats. */
size_t paired_balance_size(const product *p);
void paired_balance(const paired_kernels *kernels, const product *p, const float *panels,
                    float *balance);

typedef struct {
  const paired_kernels *kernels;
  const product *product;
  const float *panels, *balance;
} paired_product;

/* As product_run_columns, with so many bytes of scratch memory. */
size_t paired_scratch_size(const product *p, size_t rows);
void paired_run_columns(const paired_product *paired, const matrix_rows *rows,
                        const float_finish *finish, range columns, float *scratch);

#endif
