/* Cheaper ways to enlarge. Chiefly, a 1x1 convolution goes before the resize of its input, where
 * there are fewer pixels. Each resized pixel is a weighted mean of others, so the two commute, bias
 * and all. */
#include "ops/window.h"
#include "passes/match.h"
#include "passes/permutation.h"

/* A narrower part of a concatenation saves less than a convolution of its own costs. */
enum { FEWEST_CHANNELS = 32 };

/* Where the shapes come after loading, each run packs the parts of the weights. */
enum { FEWEST_PIXELS = 64 };

static bool takes_means(const node *n) {
  const linnet_resize *resize = n->descriptor;
  return resize->sampling != LINNET_SAMPLE_REGION && resize->sampling != LINNET_SAMPLE_SHIFTED &&
         (resize->border == LINNET_BORDER_REPLICATE || resize->border == LINNET_BORDER_EXCLUDE) &&
         resize->aspect == LINNET_ASPECT_STRETCH && info_elements(node_input(n, 0)) > 0 &&
         info_same_type(node_input(n, 0), node_output(n, 0));
}

/* The resize that made a value, if it is worth moving, and its descriptor for these many
   channels. */
static const node *enlargement(const value *v, int64_t channels, linnet_resize *resize) {
  const node *n = made_by(v, &op_resize);
  const value *small = operand_of(n, 0);
  if (!n || !takes_means(n) || channels_of(small) != channels_of(v) ||
      info_elements(&v->info) < 2 * info_elements(&small->info) || channels > 2 * channels_of(v))
    return NULL;
  *resize = *(const linnet_resize *)n->descriptor;
  if (resize->axes.count == 0)
    resize->axes = identity_order(v->info.rank);
  for (int i = 0; i < resize->axes.count; i++)
    if (axis_index(resize->axes.items[i], v->info.rank) == v->info.rank - 1) {
      if (resize->sizes.count == 0 && resize->scales[i] != 1)
        return NULL;
      resize->sizes.items[i] = channels;
    }
  return n;
}

static value *convolve_first(builder *b, node *n) {
  linnet_resize resize;
  const node *enlarge =
      enlargement(unshared(node_value(n, 0)), channels_of(n->outputs[0]), &resize);
  if (!enlarge || !is_float_pointwise(n))
    return NULL;
  return remake_on(b, enlarge, &resize, remake_on(b, n, NULL, node_value(enlarge, 0)));
}

/* A convolution of joined parts is the sum of one for each. Feature pyramids and DeepLab's head put
   the enlarged part at one end. */
static value *convolve_part_first(builder *b, node *n) {
  value *x = node_value(n, 0), *filter = node_value(n, 1);
  const node *concat = made_by(x, &op_concat);
  if (!concat || !is_float_pointwise(n) || !unshared(filter) || !info_is_static(&filter->info) ||
      info_product(&x->info, 0, x->info.rank - 1) < FEWEST_PIXELS || !is_real(filter) ||
      channels_of(filter) != channels_of(x) ||
      axis_index(((const linnet_axis *)concat->descriptor)->axis, x->info.rank) != x->info.rank - 1)
    return NULL;
  for (int last = 0; last < 2 && concat->input_count > 1; last++) {
    const value *part = node_value(concat, last ? concat->input_count - 1 : 0);
    linnet_resize resize;
    const node *enlarge = enlargement(part, channels_of(n->outputs[0]), &resize);
    int64_t all = channels_of(x), own = channels_of(part);
    if (!enlarge || own < FEWEST_CHANNELS || own == all || !info_same_type(&part->info, &x->info))
      continue;
    range first = last ? (range){all - own, all} : (range){0, own};
    range rest = last ? (range){0, all - own} : (range){own, all};
    value *weights = emit_slice(b, filter, -1, first.begin, first.end);
    value *small = remake(b, n, NULL, (value *[]){node_value(enlarge, 0), weights, NULL});
    value *large = remake_on(b, enlarge, &resize, small);
    value **others = copy_operands(b, concat);
    if (!others)
      return NULL;
    value *joined = emit_concat(b, others + !last, concat->input_count - 1, -1);
    weights = emit_slice(b, filter, -1, rest.begin, rest.end);
    value *y = remake(b, n, NULL, (value *[]){joined, weights, node_value(n, 2)});
    return emit_binary(b, LINNET_ADD, y, large);
  }
  return NULL;
}

/* Every mean of one pixel is that pixel. */
static value *enlargement_as_broadcast(builder *b, node *n) {
  const tensor_info *x = node_input(n, 0);
  const linnet_resize *resize = n->descriptor;
  if (!takes_means(n) || resize->axes.count == 0 || !info_is_static(node_output(n, 0)) ||
      info_is_per_axis(x))
    return NULL;
  for (int i = 0; i < resize->axes.count; i++)
    if (x->dims[axis_index(resize->axes.items[i], x->rank)] != 1)
      return NULL;
  linnet_broadcast broadcast = {static_dims(node_output(n, 0))};
  return emit(b, &(recipe){&op_broadcast, &broadcast, INPUTS(node_value(n, 0))});
}

/* Where the taps along the depth tile it, as in a 3-D U-Net, each output slice comes from one input
   slice by a transposed convolution in two dimensions. */
static value *enlarge_slice_by_slice(builder *b, node *n) {
  value *x = node_value(n, 0), *filter = node_value(n, 1), *slices[4];
  const tensor_info *y = node_output(n, 0);
  if (y->rank != 5 || n->binding_count > 0 || !info_is_static(&x->info) || !info_is_static(y) ||
      info_elements(y) == 0 || info_elements(&x->info) == 0 || !is_real(x) || !is_real(filter) ||
      !filter->constant || !unshared(filter) || !info_same_type(&x->info, y))
    return NULL;
  window_axis depth = window_of(n).axes[WINDOW_DEPTH];
  if (depth.size != depth.stride || depth.size > COUNT_OF(slices) || depth.dilation != 1 ||
      depth.before != 0 || depth.output != depth.input * depth.stride)
    return NULL;
  linnet_transposed_convolution flat = *(const linnet_transposed_convolution *)n->descriptor;
  int64_t *per_axis[] = {flat.stride, flat.dilation, flat.before,
                         flat.after,  flat.extra,    flat.size};
  for (int i = 0; i < COUNT_OF(per_axis); i++) {
    per_axis[i][0] = per_axis[i][1];
    per_axis[i][1] = per_axis[i][2];
    per_axis[i][2] = 0;
  }
  const int64_t *dims = x->info.dims;
  value *images = emit_reshape(b, x, LIST(dims[0] * dims[1], dims[2], dims[3], dims[4]));
  for (int tap = 0; tap < depth.size; tap++) {
    value *weights = emit_squeeze(b, emit_slice(b, filter, 1, tap, tap + 1), LIST(1));
    slices[tap] = remake(b, n, &flat, (value *[]){images, weights, node_value(n, 2)});
  }
  return emit_reshape(b, emit_concat(b, slices, (int)depth.size, 1), static_dims(y));
}

/* These run first, since a broadcast would hide the resize from them. */
const rule splitting_rules[] = {
    {&op_convolution, convolve_part_first},
    {&op_transposed_convolution, enlarge_slice_by_slice},
    {0},
};

const rule enlarging_rules[] = {
    {&op_convolution, convolve_first},
    {&op_resize, enlargement_as_broadcast},
    {0},
};
