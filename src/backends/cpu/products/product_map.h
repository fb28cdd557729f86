/* Describes where the packing of a product puts each weight. */
#ifndef LINNET_CPU_PRODUCT_MAP_H
#define LINNET_CPU_PRODUCT_MAP_H

#include "backends/cpu/products/product.h"
#include "graph/form_map.h"

/* The plain side of one or more products of one shape, whose panels follow each
   other. Offsets and steps are in bytes. The depth is in words of four bytes, as in the panels. */
typedef struct plain_weights {
  int64_t offset;
  int64_t parts, part_step;
  int64_t column_step, word_step;
  int64_t row_taps, tap_step, tap_row_step; /* the taps are rows of `row_taps` */
  map_axis word;                            /* the plain bytes that make up one word */
  int64_t missing_bytes;                    /* from the last word of each tap */
} plain_weights;

/* For float weights as product_pack takes them. */
plain_weights plain_floats(const product *p, int64_t column_step, int64_t depth_step);

/* Adds at most six pieces, for panels that start at byte `form_offset`. */
void product_describe(const product *p, const plain_weights *plain, int64_t form_offset,
                      form_map *map);

#endif
