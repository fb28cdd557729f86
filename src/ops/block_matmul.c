/* A matrix product whose weights stay packed, a few bits each, with a scale for each block. */
#include "ops/block_matmul.h"

#include "ops/walk.h"
#include "ops/weighted.h"

static const field block_matmul_fields[] = {FIELD(linnet_block_matmul, bits, FIELD_INT)};

int64_t block_matmul_bits(const node *n) {
  int64_t bits = ((const linnet_block_matmul *)n->descriptor)->bits;
  return bits == 0 ? 4 : bits;
}

static linnet_status block_matmul_type(const node *n, tensor_info *out, linnet_error *err) {
  const tensor_info *codes = node_input(n, BLOCK_CODES);
  if (codes->dtype != LINNET_UINT8 || info_is_quantized(codes))
    return node_error(err, n, "the codes must be plain uint8, not %s", info_phrase(codes).chars);
  return real_type(n, out, err);
}

static int64_t block_length(const node *n) {
  return dim_multiply(node_input(n, BLOCK_CODES)->dims[2], 8 / block_matmul_bits(n));
}

static linnet_status block_matmul_shape(const node *n, tensor_info *out, linnet_error *err) {
  const tensor_info *x = node_input(n, BLOCK_INPUT), *codes = node_input(n, BLOCK_CODES);
  int64_t bits = block_matmul_bits(n);
  if (bits != 2 && bits != 4 && bits != 8)
    return node_error(err, n, "a code has 2, 4 or 8 bits, not %" PRId64, bits);
  if (codes->rank != 3 || codes->dims[2] == 0)
    return node_error(err, n, "the codes must be [columns, blocks, bytes], not %s",
                      info_phrase(codes).chars);
  bool is_known = x->rank > 0 && x->dims[x->rank - 1] >= 0 && block_length(n) > 0;
  if (x->rank == 0 ||
      (is_known && !dims_agree(ceil_div(x->dims[x->rank - 1], block_length(n)), codes->dims[1])))
    return node_error(err, n, "the rows of %s must end in the last block of the codes %s",
                      info_phrase(x).chars, info_phrase(codes).chars);
  shape_copy(out, x);
  out->dims[x->rank - 1] = codes->dims[0];
  const tensor_info *per_block = SHAPE(codes->dims[0], codes->dims[1]);
  TRY(shape_expect(n, BLOCK_SCALES, "scales", per_block, err));
  return shape_expect(n, BLOCK_ZERO_POINTS, "zero points", per_block, err);
}

static int64_t depth_of(const node *n) {
  const tensor_info *x = node_input(n, BLOCK_INPUT);
  return x->dims[x->rank - 1];
}

static size_t block_matmul_scratch_size(const node *n) { return scratch_bytes(2 * depth_of(n)); }

static double block_matmul_multiplies(const node *n) {
  return (double)info_elements(node_output(n, 0)) * (double)depth_of(n);
}

static void read_column(const evaluation *e, int64_t column, double *weights) {
  const tensor *codes = &e->inputs[BLOCK_CODES], *scales = &e->inputs[BLOCK_SCALES];
  const tensor *zero_points = optional_input(e, BLOCK_ZERO_POINTS);
  int64_t bits = block_matmul_bits(e->node), length = block_length(e->node);
  int64_t depth = depth_of(e->node), block = column * codes->info.dims[1];
  for (int64_t first = 0; first < depth; first += length, block++) {
    const uint8_t *bytes = tensor_at(codes, block * codes->info.dims[2]);
    double scale = element_get_real(&scales->info, scales->data, block);
    double zero = zero_points ? element_get_real(&zero_points->info, zero_points->data, block)
                              : 1 << (bits - 1);
    for (int64_t i = 0; i < min_i64(length, depth - first); i++)
      weights[first + i] =
          ((bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1)) - zero) * scale;
  }
}

static linnet_status block_matmul_eval(const evaluation *e) {
  const tensor *x = &e->inputs[BLOCK_INPUT], *y = e->outputs;
  int64_t depth = depth_of(e->node), columns = y->info.dims[y->info.rank - 1];
  int64_t rows = info_product(&y->info, 0, y->info.rank - 1);
  double *weights = e->scratch, *numbers = weights + depth;
  for (int64_t column = 0; column < columns; column++) {
    read_column(e, column, weights);
    for (int64_t row = 0; row < rows; row++) {
      if (!watch_allows(e->watch, (double)depth))
        return LINNET_OK;
      line_read(line_from(x, row * depth), depth, numbers);
      element_set_real(&y->info, y->data, row * columns + column, dot(numbers, weights, depth));
    }
  }
  return LINNET_OK;
}

const op op_block_matmul = {
    .name = "block_matmul",
    .fields = FIELDS(linnet_block_matmul, block_matmul_fields),
    .required_inputs = 3,
    .optional_inputs = 1,
    .converts = true,
    .type = block_matmul_type,
    .shape = block_matmul_shape,
    .scratch_size = block_matmul_scratch_size,
    .multiplies = block_matmul_multiplies,
    .eval = block_matmul_eval,
};
