/* The packed weights of a dense layer or convolution, and the product of rows with them.

   They are those of several products of one shape: one for each group; or, where a panel of the
   whole depth would crowd the rows out of the cache, one for each slice of the depth. */
#ifndef LINNET_BACKENDS_CPU_PACKING_H
#define LINNET_BACKENDS_CPU_PACKING_H

#include "backends/cpu/products/paired.h"
#include "graph/constant.h"

typedef struct {
  product product;                 /* of one part */
  int64_t groups, slices;          /* at least one of them is 1 */
  int64_t column_step, depth_step; /* of the plain weights */
  const paired_kernels *paired;    /* if the balance of each part follows all the panels */
} packing;

/* From the product of one group. The plain weights are [column][tap][depth], or with `depth_major`
   [depth][column]. */
packing packing_of(const cpu_isa *isa, product whole, int64_t groups, bool depth_major,
                   bool is_constant);

/* It refers to `p`. */
form_recipe packing_recipe(const packing *p);

/* Computes whole panels, or whole groups. With `scratch`, of paired_scratch_size, it takes the
   paired tile. */
void packing_multiply(const packing *p, const float *packed, matrix_rows rows, float_finish finish,
                      range columns, float *scratch);

#endif
