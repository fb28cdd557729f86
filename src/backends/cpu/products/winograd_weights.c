#include "backends/cpu/products/winograd_weights.h"
#include "backends/cpu/products/product_map.h"

static size_t tap_count(const winograd_weights *w) {
  return (size_t)w->variant->vertical.taps * (size_t)w->variant->horizontal.taps;
}

static size_t point_count(const winograd_weights *w) {
  return (size_t)winograd_point_count(w->variant);
}

winograd_weights winograd_weights_of(const cpu_isa *isa, const conv_shape *s,
                                     const winograd_variant *v, bool fused) {
  size_t depth = (size_t)s->in_channels, columns = (size_t)s->out_channels;
  if (fused && v == isa->winograd->variants && isa->winograd->multiply_fused &&
      depth % WINOGRAD_SLICE == 0)
    return (winograd_weights){v, isa->winograd->multiply_fused,
                              product_by_vectors(isa, depth, columns)};
  return (winograd_weights){v, NULL, product_choose(isa, 1, depth, columns)};
}

/* Packs the taps of a panel, a slice of the depth at a time, and transforms them. */
static void pack_panel(const winograd_weights *w, product_panel panel, const float *plain,
                       float *form) {
  enum { FEW_TAPS = 9, MAX_COLUMNS = 64, LONG_SLICE = 16, SHORT_SLICE = 4 };
  float taps[FEW_TAPS * MAX_COLUMNS * LONG_SLICE];
  size_t depth = w->product.depth, fold = panel.tile->fold;
  size_t count = tap_count(w);
  size_t usual = count <= FEW_TAPS || fold > SHORT_SLICE ? LONG_SLICE : SHORT_SLICE;
  for (size_t done = 0, slice; done < depth; done += slice) {
    /* A folded tile, which is at most half as wide, cannot end with less than one step. */
    slice = depth - done < usual + fold ? depth - done : usual;
    size_t size = matrix_panel_size(panel.tile, 1, slice);
    for (size_t tap = 0; tap < count; tap++) {
      matrix_weights weights = {plain + tap * depth + done, (ptrdiff_t)(count * depth), 1};
      w->product.kernels->pack(taps + tap * size, panel.tile, weights, panel.columns, 1, slice);
    }
    w->variant->transform_weights(form + done * panel.tile->columns, (ptrdiff_t)panel.size, taps,
                                  size);
  }
}

static void pack_points(const void *parameters, const void *plain, void *form) {
  const winograd_weights *w = parameters;
  size_t column_size = tap_count(w) * w->product.depth;
  for (size_t column = 0; column < w->product.columns; column += w->product.tile->columns) {
    product_panel panel = product_panel_at(&w->product, column);
    pack_panel(w, panel, (const float *)plain + column * column_size,
               (float *)form + panel.offset * point_count(w));
  }
}

/* The fused form is that of a product in which each tap of each slice counts as a tap. */
static product sliced_product(const winograd_weights *w) {
  product p = w->product;
  p.taps = p.depth / WINOGRAD_SLICE * tap_count(w);
  p.depth = WINOGRAD_SLICE;
  return p;
}

/* Where one of those starts among the plain weights of a column. */
static size_t plain_offset(const winograd_weights *w, size_t tap) {
  return tap % tap_count(w) * w->product.depth + tap / tap_count(w) * WINOGRAD_SLICE;
}

static void pack_slices(const void *parameters, const void *plain, void *form) {
  product p = sliced_product(parameters);
  size_t column_size = p.taps * p.depth;
  for (size_t column = 0; column < p.columns; column += p.tile->columns) {
    product_panel panel = product_panel_at(&p, column);
    for (size_t tap = 0; tap < p.taps; tap++) {
      const float *first =
          (const float *)plain + column * column_size + plain_offset(parameters, tap);
      p.kernels->pack((float *)form + panel.offset + matrix_panel_size(p.tile, tap, p.depth),
                      p.tile, (matrix_weights){first, (ptrdiff_t)column_size, 1}, panel.columns, 1,
                      p.depth);
    }
  }
}

static void describe_slices(const void *parameters, form_map *map) {
  const winograd_weights *w = parameters;
  product p = sliced_product(w);
  plain_weights plain = plain_floats(&p, (int64_t)(p.taps * p.depth), 1);
  plain.row_taps = (int64_t)tap_count(w);
  plain.tap_step = (int64_t)(w->product.depth * sizeof(float));
  plain.tap_row_step = WINOGRAD_SLICE * sizeof(float);
  product_describe(&p, &plain, 0, map);
}

static size_t packed_floats(const winograd_weights *w) {
  return (w->multiply_fused ? tap_count(w) : point_count(w)) * product_packed_size(&w->product);
}

form_recipe winograd_weights_recipe(const winograd_weights *w) {
  size_t size = packed_floats(w) * sizeof(float);
  return w->multiply_fused
             ? (form_recipe){size, w, sizeof *w, pack_slices, describe_slices, "float panels"}
             : (form_recipe){size, w, sizeof *w, pack_points, NULL};
}

double winograd_weights_cost(const winograd_weights *w, int64_t tiles, int64_t batch_tiles) {
  /* Per call of a matrix tile; and per vector of fused weights of each point, for a whole batch. */
  enum { CALL_COST = 60, FUSED_COST = 7 };
  enum { SMALL_FORM = 2500000 }; /* floats */
  const product *p = &w->product;
  double points = (double)point_count(w), panels = (double)(p->last_column / p->tile->columns + 1);
  if (w->multiply_fused)
    return (double)ceil_div(tiles, batch_tiles) *
           cost_with_weights(points * panels * (double)p->depth * FUSED_COST, packed_floats(w));
  double batch = points * (product_cost(p, (size_t)batch_tiles) + CALL_COST * panels);
  /* Making and holding a transformed weight costs about 12, which a dozen runs should repay. A
     form of up to 10 MB is little felt at the start, and gains more, since it may stay in the
     cache. */
  const double holding = packed_floats(w) > SMALL_FORM ? (double)packed_floats(w) : 0;
  return cost_with_weights(batch * (double)tiles / (double)batch_tiles, packed_floats(w)) + holding;
}

void winograd_multiply(const winograd_weights *w, const float *packed, size_t column, size_t tiles,
                       winograd_matrices inputs, winograd_matrices sums) {
  const product *p = &w->product;
  product_panel panel = product_panel_at(p, column);
  if (w->multiply_fused) {
    w->multiply_fused(&(winograd_fused_job){inputs.values, sums.values, inputs.width,
                                            p->depth / WINOGRAD_SLICE,
                                            packed + panel.offset * tap_count(w)});
    return;
  }
  /* The sums have room for whole vectors, which saves the tile its partial stores. */
  matrix_job job = {.rows = product_rows(p, inputs.values.first, tiles, inputs.width),
                    .panel = packed + panel.offset * point_count(w),
                    .columns = panel.tile->columns,
                    .finish = finish_plainly(sums.values.first, sums.width)};
  product_series series = {point_count(w), inputs.values.point_step, sums.values.point_step};
  product_run_series(p, panel.tile, &job, series);
}
