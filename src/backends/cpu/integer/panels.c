#include "backends/cpu/integer/panels.h"

#include <string.h>

#include "backends/cpu/kernels/integer_matrix.h"
#include "backends/cpu/kernels/move.h"
#include "backends/cpu/products/product_map.h"
#include "graph/element.h"

panel_packing panel_packing_choose(const cpu_isa *isa, linnet_dtype dtype, weight_layout places,
                                   int64_t groups, int64_t taps, int64_t depth, int64_t columns) {
  const integer_matrix_kernels *kernels = isa->integer_matrix;
  int64_t size = (int64_t)kernels->operand_size;
  size_t words = (size_t)round_up(ceil_div(depth * size, sizeof(uint32_t)),
                                  (int64_t)kernels->matrix.tiles->fold);
  return (panel_packing){
      isa,    product_choose_from(&kernels->matrix, (size_t)taps, words, (size_t)columns),
      places, groups,
      depth,  size,
      dtype};
}

static size_t panel_words(const panel_packing *p) {
  return (size_t)p->groups * product_packed_size(&p->product);
}

size_t panels_size(const panel_packing *p) {
  return (panel_words(p) + (size_t)p->groups * p->product.columns) * sizeof(uint32_t);
}

const int32_t *panels_column_sums(const panel_packing *p, const void *form) {
  return (const int32_t *)form + panel_words(p);
}

/* The operand is ((byte & mask) ^ sign) - offset. See weight_operand. */
typedef struct {
  int mask, sign, offset;
} weight_code;

static weight_code code_of(linnet_dtype dtype) {
  int top = 1 << (dtype_bits(dtype) - 1), sign = dtype_is_signed(dtype) ? top : 0;
  return (weight_code){2 * top - 1, sign, dtype == LINNET_UINT8 ? top : sign};
}

/* A panel is packed a slice of its depth at a time: gathered, decoded, and then moved word by word
   as if it held floats. All of that happens in the first level of the cache. */
enum { MAX_COLUMNS = 64, SLICE_WORDS = 64, SLICE_ROOM = 80, RUN = 16 };

typedef union {
  float words[MAX_COLUMNS][SLICE_ROOM];
  uint8_t bytes[MAX_COLUMNS][4 * SLICE_ROOM];
} slice_buffer;

/* Runs are vectors that any processor has. */
typedef uint8_t byte_run __attribute__((vector_size(RUN), aligned(1), may_alias));
typedef int8_t operand_run __attribute__((vector_size(RUN), aligned(1), may_alias));
typedef int16_t wide_run __attribute__((vector_size(2 * RUN), aligned(1), may_alias));
typedef uint16_t pair_run __attribute__((vector_size(RUN)));

/* Turns a column's stored bytes into operands, and gives their sum. The last run is filled up with
   the code for zero. Operands are added in pairs, each with 128 more so that it has no sign. */
static int32_t decode(uint8_t *bytes, int64_t count, weight_code code) {
  byte_run *runs = (byte_run *)bytes;
  int64_t run_count = ceil_div(count, RUN);
  memset(bytes + count, code.offset ^ code.sign, RUN);
  pair_run sums = {0};
  for (int64_t i = 0; i < run_count; i++) {
    runs[i] = ((runs[i] & (uint8_t)code.mask) ^ (uint8_t)code.sign) - (uint8_t)code.offset;
    pair_run raised = (pair_run)(runs[i] ^ 128);
    sums += (raised & 255) + (raised >> 8);
  }
  int32_t sum = -128 * RUN * (int32_t)run_count;
  for (int i = 0; i < RUN / 2; i++)
    sum += sums[i];
  return sum;
}

/* In place, and so from the last run to the first. */
static void widen(uint8_t *bytes, int64_t count) {
  for (int64_t i = ceil_div(count, RUN) - 1; i >= 0; i--)
    ((wide_run *)bytes)[i] = __builtin_convertvector(((operand_run *)bytes)[i], wide_run);
}

static void pack_tap(const panel_packing *p, product_panel panel, const uint8_t *plain,
                     float *packed, int32_t *sums) {
  const weight_code code = code_of((linnet_dtype)p->dtype);
  const int64_t per_word = 4 / p->operand_size;
  slice_buffer slice;
  for (size_t done = 0, words; done < p->product.depth; done += words) {
    /* A folded tile cannot end with less than one step. */
    words = p->product.depth - done;
    words = words < SLICE_WORDS + panel.tile->fold ? words : SLICE_WORDS;
    int64_t first = (int64_t)done * per_word;
    int64_t count = min_i64(p->depth - first, (int64_t)words * per_word);
    plane from = {(char *)plain + first * p->places.depth_step, p->places.column_step,
                  p->places.depth_step};
    plane to = {(char *)slice.bytes, sizeof *slice.bytes, 1};
    p->isa->move->copy(&to, &from, panel.columns, (size_t)count, 1);
    for (size_t column = 0; column < panel.columns; column++) {
      sums[column] += decode(slice.bytes[column], count, code);
      if (p->operand_size == 2)
        widen(slice.bytes[column], count);
    }
    p->isa->matrix->pack(packed + done * panel.tile->columns, panel.tile,
                         (matrix_weights){*slice.words, SLICE_ROOM, 1}, panel.columns, 1, words);
  }
}

static void pack_columns(const panel_packing *p, const uint8_t *plain, void *form, int64_t group,
                         range columns) {
  const product *shape = &p->product;
  for (size_t own = (size_t)columns.begin; own < (size_t)columns.end; own += shape->tile->columns) {
    product_panel panel = product_panel_at(shape, own);
    int64_t column = group * (int64_t)shape->columns + (int64_t)own;
    float *packed = (float *)form + (size_t)group * product_packed_size(shape) + panel.offset;
    int32_t *sums = (int32_t *)panels_column_sums(p, form) + column;
    memset(sums, 0, panel.columns * sizeof *sums);
    for (size_t tap = 0; tap < shape->taps; tap++) {
      int64_t offset = column * p->places.column_step + weight_tap_offset(&p->places, (int64_t)tap);
      pack_tap(p, panel, plain + offset, packed + matrix_panel_size(panel.tile, tap, shape->depth),
               sums);
    }
  }
}

void panels_make(const void *packing, const void *plain, void *form) {
  const panel_packing *p = packing;
  for (int64_t group = 0; group < p->groups; group++)
    pack_columns(p, plain, form, group, (range){0, (int64_t)p->product.columns});
}

void panels_make_columns(const panel_packing *p, const void *plain, void *form, range columns) {
  pack_columns(p, plain, form, 0, columns);
}

void panels_describe(const void *packing, form_map *map) {
  const panel_packing *p = packing;
  int64_t per_word = (int64_t)sizeof(uint32_t) / p->operand_size;
  plain_weights plain = {.offset = p->places.first_tap,
                         .parts = p->groups,
                         .part_step = (int64_t)p->product.columns * p->places.column_step,
                         .column_step = p->places.column_step,
                         .word_step = per_word * p->places.depth_step,
                         .row_taps = p->places.row_taps,
                         .tap_step = p->places.tap_step,
                         .tap_row_step = p->places.tap_row_step,
                         .word = {per_word, p->places.depth_step, p->operand_size},
                         .missing_bytes = (int64_t)p->product.depth * per_word - p->depth};
  map->flip = p->dtype == LINNET_UINT8 ? 0x80 : 0;
  product_describe(&p->product, &plain, 0, map);
}
