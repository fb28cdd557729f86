/* Memory from the system, in huge pages where those are cheap. Sizes are multiples of HUGE_PAGE. */
#ifndef LINNET_BASE_PAGES_H
#define LINNET_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 };

/* Addresses that take no memory until they are touched; NULL on failure. */
char *pages_map(size_t size);
void pages_unmap(char *bytes, size_t size);

/* Backs one huge page's addresses with memory. A huge page usually takes a tenth of the time of the
   small ones that it replaces, but eight times theirs if the system must first get it back from a
   hypervisor, and only its time tells. The first such page sets `huge_are_dear`. From then on small
   pages are taken, which the system merges at its leisure. */
void pages_fill(char *bytes, bool *huge_are_dear);

/* Gives the memory back, and keeps the addresses. */
void pages_drop(char *bytes, size_t size);

#endif
