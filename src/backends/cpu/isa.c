/* The table of instruction sets, and how to tell whether this CPU has each. */
#include "backends/cpu/isa.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* cmake/kernels.cmake writes INSTRUCTION_SETS, whose rows are
   X(name, whose float kernels, whose integer kernels, has_spare_adders, whether the CPU has it). */
#include "instruction_sets.h"

#ifdef __x86_64__
#include <cpuid.h>

/* The compiler's check covers the operating system's support too. */
#define HAS(feature) __builtin_cpu_supports(#feature)

/* Older versions of Clang have no name for this feature. */
static bool cpuid_has_avxvnni(void) {
  unsigned features = 0, unused;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return features & bit_AVXVNNI;
}
#endif

#define DEFINE_CHECK(isa, floats, integers, spare_adders, condition)                               \
  static bool has_##isa(void) { return condition; }
INSTRUCTION_SETS(DEFINE_CHECK)

#define DECLARE_FAMILY(family, isa) extern const struct family##_kernels family##_kernels_##isa;
#define DECLARE_FAMILIES(isa, floats, integers, spare_adders, condition)                           \
  KERNEL_FAMILIES(DECLARE_FAMILY, floats) INTEGER_KERNEL_FAMILIES(DECLARE_FAMILY, integers)
INSTRUCTION_SETS(DECLARE_FAMILIES)

#define FAMILY_ENTRY(family, isa) .family = &family##_kernels_##isa,
#define ISA_ENTRY(isa, floats, integers, spare_adders, condition)                                  \
  {.name = #isa,                                                                                   \
   .is_supported = has_##isa,                                                                      \
   .has_spare_adders = spare_adders,                                                               \
   KERNEL_FAMILIES(FAMILY_ENTRY, floats) INTEGER_KERNEL_FAMILIES(FAMILY_ENTRY, integers)},
static const cpu_isa instruction_sets[] = {INSTRUCTION_SETS(ISA_ENTRY)};

const cpu_isa *isa_at(size_t index) {
  size_t count = sizeof instruction_sets / sizeof *instruction_sets;
  return index < count ? &instruction_sets[index] : NULL;
}

const cpu_isa *isa_choose(void) {
  const char *cap = getenv("LINNET_ISA");
  size_t index = 0;
  bool is_capped = cap && *cap;
  while (is_capped ? isa_at(index) && strcmp(cap, isa_at(index)->name) != 0
                   : isa_at(index + 1) != NULL)
    index++;
  /* From the top down, since asking about a lesser set can be slow in a virtual machine. */
  while (isa_at(index) && !isa_at(index)->is_supported())
    index--;
  return isa_at(index);
}
