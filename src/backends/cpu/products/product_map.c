#include "backends/cpu/products/product_map.h"

#include "base/status.h"

enum { WORD = sizeof(float) };

plain_weights plain_floats(const product *p, int64_t column_step, int64_t depth_step) {
  return (plain_weights){.parts = 1,
                         .column_step = column_step * WORD,
                         .word_step = depth_step * WORD,
                         .row_taps = (int64_t)p->taps,
                         .tap_step = (int64_t)p->depth * depth_step * WORD,
                         .word = {WORD, 1, 1}};
}

/* Panels of one tile that follow each other, from the one that starts at `column`. */
typedef struct panel_run {
  size_t column;
  int64_t count, form_offset;
} panel_run;

/* Part of each tap's depth: from word `first`, some steps of `words` that have `bytes` each. */
typedef struct depth_run {
  int64_t first, steps, words, bytes;
} depth_run;

static void add_piece(const product *p, const plain_weights *plain, panel_run panels,
                      depth_run depth, form_map *map) {
  product_panel panel = product_panel_at(p, panels.column);
  int64_t columns = (int64_t)panel.tile->columns, fold = (int64_t)panel.tile->fold;
  int64_t tap_size = (int64_t)matrix_panel_size(panel.tile, 1, p->depth) * WORD;
  const map_axis axes[] = {
      {plain->parts, plain->part_step, (int64_t)product_packed_size(p) * WORD},
      {panels.count, columns * plain->column_step, (int64_t)panel.size * WORD},
      {(int64_t)panel.columns, plain->column_step, fold * WORD},
      {(int64_t)p->taps / plain->row_taps, plain->tap_row_step, plain->row_taps * tap_size},
      {plain->row_taps, plain->tap_step, tap_size},
      {depth.steps, fold * plain->word_step, fold * columns * WORD},
      {depth.words, plain->word_step, WORD},
      {depth.bytes, plain->word.plain_step, plain->word.form_step},
  };
  size_t first = panel.offset + matrix_weight_index(panel.tile, p->depth, 0, (size_t)depth.first);
  form_map_add(map,
               plain->offset + (int64_t)panels.column * plain->column_step +
                   depth.first * plain->word_step,
               panels.form_offset + (int64_t)first * WORD, axes, COUNT_OF(axes));
}

/* Whole steps of the tile's fold come first, then the whole words that are left, then a short
   one. */
static void add_panels(const product *p, const plain_weights *plain, panel_run panels,
                       form_map *map) {
  int64_t fold = (int64_t)product_panel_at(p, panels.column).tile->fold, bytes = plain->word.count;
  int64_t present = (int64_t)p->depth * bytes - plain->missing_bytes, words = present / bytes;
  const depth_run runs[] = {{0, words / fold, fold, bytes},
                            {words / fold * fold, 1, words % fold, bytes},
                            {words, 1, present % bytes > 0, present % bytes}};
  for (int i = 0; i < COUNT_OF(runs); i++)
    add_piece(p, plain, panels, runs[i], map);
}

void product_describe(const product *p, const plain_weights *plain, int64_t form_offset,
                      form_map *map) {
  int64_t earlier_panels = (int64_t)(p->last_column / p->tile->columns);
  add_panels(p, plain, (panel_run){0, earlier_panels, form_offset}, map);
  add_panels(p, plain, (panel_run){p->last_column, 1, form_offset}, map);
}
