#include "backends/cpu/products/packing.h"

#include "backends/cpu/products/product_map.h"

static size_t part_count(const packing *p) { return (size_t)(p->groups * p->slices); }

/* The fewest equal slices that are shallow enough, of whole taps or whole cache lines; or 1. */
static size_t count_slices(const product *p) {
  enum { SHALLOWEST = 256, DEEPEST = 1024 };
  size_t depth = product_whole_depth(p);
  for (size_t count = 1; count * SHALLOWEST <= depth && p->last_column > 0; count++)
    if (depth <= count * DEEPEST &&
        (p->taps > 1 ? p->taps % count : depth % (count * LINE_FLOATS)) == 0)
      return count;
  return 1;
}

packing packing_of(const cpu_isa *isa, product whole, int64_t groups, bool depth_major,
                   bool is_constant) {
  size_t slices = groups == 1 ? count_slices(&whole) : 1;
  packing p = {.product = whole,
               .groups = groups,
               .slices = (int64_t)slices,
               .column_step = depth_major ? 1 : (int64_t)product_whole_depth(&whole),
               .depth_step = depth_major ? groups * (int64_t)whole.columns : 1};
  *(whole.taps > 1 ? &p.product.taps : &p.product.depth) /= slices;
  if (groups == 1 && is_constant)
    p.paired = paired_choose(isa, &p.product);
  return p;
}

/* The plain weights from one part to the next. */
static int64_t part_step(const packing *p) {
  return p->slices > 1 ? (int64_t)product_whole_depth(&p->product) * p->depth_step
                       : (int64_t)p->product.columns * p->column_step;
}

/* These two are in floats. */
static size_t panels_offset(const packing *p, size_t part) {
  return part * product_packed_size(&p->product);
}

static size_t balance_offset(const packing *p, size_t part) {
  return panels_offset(p, part_count(p)) +
         (p->paired ? part * paired_balance_size(&p->product) : 0);
}

static void pack(const void *parameters, const void *plain, void *form) {
  const packing *p = parameters;
  matrix_weights weights = {plain, p->column_step, p->depth_step};
  for (size_t part = 0; part < part_count(p); part++, weights.first += part_step(p)) {
    float *panels = (float *)form + panels_offset(p, part);
    product_pack(&p->product, panels, weights);
    if (p->paired)
      paired_balance(p->paired, &p->product, panels, (float *)form + balance_offset(p, part));
  }
}

static void describe(const void *parameters, form_map *map) {
  const packing *p = parameters;
  plain_weights plain = plain_floats(&p->product, p->column_step, p->depth_step);
  plain.parts = (int64_t)part_count(p);
  plain.part_step = part_step(p) * (int64_t)sizeof(float);
  product_describe(&p->product, &plain, 0, map);
}

form_recipe packing_recipe(const packing *p) {
  size_t size = balance_offset(p, part_count(p)) * sizeof(float);
  return (form_recipe){size, p,        sizeof *p,
                       pack, describe, p->paired ? "balanced float panels" : "float panels"};
}

static matrix_rows rows_of_slice(const product *p, matrix_rows rows, size_t slice) {
  if (rows.tap_count > 1)
    rows.taps += slice * p->taps;
  else
    rows.first = (const float *)rows.first + slice * p->depth;
  return rows;
}

void packing_multiply(const packing *p, const float *packed, matrix_rows rows, float_finish finish,
                      range columns, float *scratch) {
  const product *part = &p->product;
  int64_t width = (int64_t)part->columns;
  if (p->groups > 1) {
    product_run_groups(part, packed, rows, finish,
                       (range){columns.begin / width, columns.end / width});
    return;
  }
  for (size_t slice = 0; slice < part_count(p); slice++) {
    const float *panels = packed + panels_offset(p, slice);
    matrix_rows some = rows_of_slice(part, rows, slice);
    some.tap_count = part->taps;
    some.depth = part->depth * sizeof(float);
    float_finish adding = finish_part(finish, slice == 0, slice + 1 == part_count(p));
    if (scratch)
      paired_run_columns(
          &(paired_product){p->paired, part, panels, packed + balance_offset(p, slice)}, &some,
          &adding, columns, scratch);
    else
      product_run_columns(part, panels, &some, &adding, (size_t)columns.begin, (size_t)columns.end);
  }
}
