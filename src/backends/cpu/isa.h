/* The kernel families, gathered per instruction set, and the choice among those at run time. */
#ifndef LINNET_CPU_ISA_H
#define LINNET_CPU_ISA_H

#include <stdbool.h>
#include <stddef.h>

/* A family NAME is a struct NAME_kernels of function pointers, declared in kernels/NAME.h. Its
 * source defines `const NAME_kernels KERNELS(NAME)`, and steps reach it as isa->NAME. */
#define KERNEL_FAMILIES(X, isa)                                                                    \
  X(depthwise, isa)                                                                                \
  X(depthwise_sweep, isa)                                                                          \
  X(grouped, isa)                                                                                  \
  X(winograd, isa)                                                                                 \
  X(matrix, isa)                                                                                   \
  X(paired, isa)                                                                                   \
  X(blocks, isa)                                                                                   \
  X(elementwise, isa)                                                                              \
  X(move, isa)                                                                                     \
  X(lines, isa)                                                                                    \
  X(pool, isa)                                                                                     \
  X(rank, isa)                                                                                     \
  X(cells, isa)                                                                                    \
  X(peak, isa)                                                                                     \
  X(gather, isa)                                                                                   \
  X(quantized_pool, isa)                                                                           \
  X(rescale, isa)                                                                                  \
  X(resample, isa)                                                                                 \
  X(halve, isa)                                                                                    \
  X(colour, isa)                                                                                   \
  /* end of the families */

/* Families in kernels/integer_*.c, which are also compiled for each dot-product extension. */
#define INTEGER_KERNEL_FAMILIES(X, isa)                                                            \
  X(integer_matrix, isa)                                                                           \
  X(integer_depthwise, isa)                                                                        \
  X(integer_winograd, isa)                                                                         \
  X(integer_elementwise, isa)                                                                      \
  /* end of the integer families */

#define KERNEL_FAMILY_MEMBER(family, isa) const struct family##_kernels *family;

typedef struct cpu_isa {
  const char *name;
  bool (*is_supported)(void);
  bool has_spare_adders; /* which work beside the multipliers; see kernels/paired.h */
  KERNEL_FAMILIES(KERNEL_FAMILY_MEMBER, )
  INTEGER_KERNEL_FAMILIES(KERNEL_FAMILY_MEMBER, )
} cpu_isa;

/* The instruction sets of this build, from the slowest to the fastest; NULL after the last. */
const cpu_isa *isa_at(size_t index);

/* The fastest instruction set that this CPU has, but none beyond the one that the environment
 * variable LINNET_ISA names. NULL if that is not the name of any. */
const cpu_isa *isa_choose(void);

#endif
