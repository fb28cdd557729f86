/* Products with block-quantized weights, which are never held expanded. A few rows are multiplied
   by the codes directly. For more, each panel is expanded and packed as it is needed. */
#include "ops/block_matmul.h"

#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/blocks.h"
#include "backends/cpu/kernels/move.h"
#include "backends/cpu/products/product.h"
#include "ops/ops.h"

enum {
  FEW_ROWS = 5,
  COLUMNS_AT_ONCE = 16, /* whose codes stay in L1 from one of those rows to the next */
  LONGEST_SPAN = 16 * 16,
  SLICE_DEPTH = 2 * LONGEST_SPAN, /* of the rows that stay in L2 from one panel to the next */
};

typedef struct block_product {
  const cpu_isa *isa;
  block_columns layout; /* without addresses */
  size_t rows, depth;
  size_t span, spans; /* the weights in one, and those in a column */
  product product;
} block_product;

static linnet_status interleave_rows(const step *s, const tile *t) {
  const block_product *p = s->state;
  size_t lanes = p->isa->blocks->lanes, codes = p->span / lanes;
  for (int64_t row = 0; row < (int64_t)p->rows; row++) {
    const float *x = tensor_at(t->inputs, row * tensor_pixel_stride(t->inputs));
    float *y = tensor_at(t->outputs, row * tensor_pixel_stride(t->outputs));
    for (size_t first = 0; first < p->spans * p->span; first += p->span) {
      float padded[LONGEST_SPAN];
      const float *from =
          first + p->span <= p->depth ? x + first : memset(padded, 0, sizeof padded);
      if (from == padded && first < p->depth)
        memcpy(padded, x + first, (p->depth - first) * sizeof *x);
      p->isa->move->copy(&(plane){(char *)(y + first), (ptrdiff_t)(lanes * sizeof *y), sizeof *y},
                         &(plane){(char *)from, sizeof *x, (ptrdiff_t)(codes * sizeof *x)}, codes,
                         lanes, sizeof *x);
    }
  }
  return LINNET_OK;
}

static block_columns columns_from(const block_product *p, const tile *t, int64_t first,
                                  size_t count) {
  block_columns columns = p->layout;
  const tensor *codes = &t->inputs[BLOCK_CODES], *zero_points = &t->inputs[BLOCK_ZERO_POINTS];
  int64_t block = first * (int64_t)columns.blocks;
  columns.codes = tensor_at(codes, block * codes->info.dims[2]);
  columns.scales = tensor_at(&t->inputs[BLOCK_SCALES], block);
  columns.zero_points = zero_points->data ? tensor_at(zero_points, block) : NULL;
  columns.count = count;
  return columns;
}

static linnet_status multiply_directly(const step *s, const tile *t) {
  const block_product *p = s->state;
  for (int64_t first = t->channels.begin; first < t->channels.end; first += COLUMNS_AT_ONCE) {
    size_t count = (size_t)min_i64(COLUMNS_AT_ONCE, t->channels.end - first);
    block_columns columns = columns_from(p, t, first, count);
    for (int64_t row = 0; row < (int64_t)p->rows; row++)
      p->isa->blocks->multiply(
          &columns, tensor_at(t->inputs, row * tensor_pixel_stride(t->inputs)),
          tensor_at(t->outputs, row * tensor_pixel_stride(t->outputs) + first));
  }
  return LINNET_OK;
}

static void multiply_slice(const block_product *p, const tile *t, size_t start, size_t depth) {
  product part = p->product;
  part.depth = depth;
  const float *x = (const float *)t->inputs->data + start;
  matrix_job job = {product_rows(&part, x, p->rows, tensor_pixel_stride(t->inputs)), t->scratch};
  for (int64_t first = t->channels.begin; first < t->channels.end;
       first += (int64_t)part.tile->columns) {
    product_panel panel = product_panel_at(&part, (size_t)first);
    block_columns columns = columns_from(p, t, first, panel.columns);
    size_t width = panel.tile->columns;
    for (size_t done = 0; done < depth; done += p->span)
      p->isa->blocks->pack(&columns, (start + done) / p->span, (float *)t->scratch + done * width,
                           width);
    float_finish finish =
        finish_plainly(tensor_at(t->outputs, first), tensor_pixel_stride(t->outputs));
    job.finish = finish_part(finish, start == 0, start + depth == p->depth);
    job.columns = panel.columns;
    product_run_panel(&part, panel.tile, &job);
  }
}

static linnet_status multiply_by_panels(const step *s, const tile *t) {
  const block_product *p = s->state;
  for (size_t start = 0; start < p->depth; start += SLICE_DEPTH)
    multiply_slice(p, t, start, p->depth - start < SLICE_DEPTH ? p->depth - start : SLICE_DEPTH);
  return LINNET_OK;
}

static bool accepts(const node *n) {
  for (int i = 0; i < n->input_count; i++)
    if (i != BLOCK_CODES && node_value(n, i) && !info_is_float32(node_input(n, i)))
      return false;
  const tensor_info *codes = node_input(n, BLOCK_CODES);
  int64_t bytes = codes->dims[2];
  return info_is_float32(node_output(n, 0)) && codes->dims[1] > 0 && bytes >= 4 &&
         bytes <= INT32_MAX && (bytes & (bytes - 1)) == 0;
}

static void use_panels(block_product *p, step *s) {
  enum { ROWS_THAT_REPAY_NO_FOLDING = 0 };
  p->product =
      product_choose_for_one_use(p->isa, ROWS_THAT_REPAY_NO_FOLDING, p->depth, (size_t)s->channels);
  s->kernel = "block matrix";
  s->run = multiply_by_panels;
  s->channel_grain = (int64_t)p->product.tile->columns;
  s->scratch_size = p->product.tile->columns * SLICE_DEPTH * sizeof(float);
}

/* Replaces the rows by their interleaved form. */
static linnet_status add_interleaving_step(compiler *c, const block_product *p, operand *x) {
  operand plain = *x;
  tensor_info info = {LINNET_FLOAT32, 2, {(int64_t)p->rows, (int64_t)(p->spans * p->span)}};
  TRY(compiler_temporary(c, &info, &x->value));
  return compiler_add_step(
      c, &(step){"interleave", p, interleave_rows, READS(plain), WRITES({x->value})});
}

static linnet_status compile(compiler *c, node *n) {
  const tensor_info *x = node_input(n, BLOCK_INPUT), *codes = node_input(n, BLOCK_CODES);
  const int64_t bits = block_matmul_bits(n), rows = info_product(x, 0, x->rank - 1);
  const int64_t span = (int64_t)cpu_kernels(c)->blocks->lanes * 32 / bits;
  const int64_t spans = ceil_div(codes->dims[1] * codes->dims[2] * 8 / bits, span);
  block_product *p;
  TRY_NEW(p, c->arena, 1, c->err);
  *p = (block_product){cpu_kernels(c),
                       {.blocks = (size_t)codes->dims[1],
                        .block_words = (size_t)codes->dims[2] / sizeof(uint32_t),
                        .bits = (size_t)bits},
                       (size_t)rows,
                       (size_t)x->dims[x->rank - 1],
                       (size_t)span,
                       (size_t)spans};
  step s = {"block vector",
            p,
            multiply_directly,
            READS({node_value(n, BLOCK_INPUT), LAYOUT_PIXELS}, {node_value(n, BLOCK_CODES)},
                  {node_value(n, BLOCK_SCALES)}, {node_value(n, BLOCK_ZERO_POINTS)}),
            WRITES({n->outputs[0], LAYOUT_PIXELS}),
            .channels = codes->dims[0],
            .channel_grain = COLUMNS_AT_ONCE,
            .multiplies = op_work(n)};
  if (rows > FEW_ROWS)
    use_panels(p, &s);
  else
    TRY(add_interleaving_step(c, p, s.inputs));
  return compiler_add_step(c, &s);
}

const cpu_rule block_product_rules[] = {{&op_block_matmul, accepts, compile}, {0}};
