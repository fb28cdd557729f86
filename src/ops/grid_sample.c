/* Grid sample interpolates an image at the positions that a second tensor holds. */
#include "ops/grid_sample.h"

#include "ops/resize.h"
#include "ops/walk.h"

static CHOICE_NAMES(grid_border_name, [LINNET_GRID_ZEROS] = "zeros",
                    [LINNET_GRID_REPLICATE] = "replicate", [LINNET_GRID_REFLECT] = "reflect");

static const field grid_sample_fields[] = {
    FIELD_ENUM(linnet_grid_sample, method, resize_method_name),
    FIELD_ENUM(linnet_grid_sample, border, grid_border_name),
    FIELD(linnet_grid_sample, align_corners, FIELD_BOOL),
};

static linnet_status grid_sample_shape(const node *n, tensor_info *out, linnet_error *err) {
  const tensor_info *x = node_input(n, 0);
  const tensor_info *grid = node_input(n, 1);
  if (((const linnet_grid_sample *)n->descriptor)->method == LINNET_RESIZE_AREA)
    return node_error(err, n, "a point has no area; choose bilinear, nearest or bicubic");
  shape_copy(out, grid);
  if (x->rank < 3 || grid->rank != x->rank || !dim_merge(&out->dims[0], x->dims[0]) ||
      !dims_agree(grid->dims[x->rank - 1], x->rank - 2))
    return node_error(err, n, "the grid %s does not hold positions in %s", info_phrase(grid).chars,
                      info_phrase(x).chars);
  out->dims[x->rank - 1] = x->dims[x->rank - 1];
  return LINNET_OK;
}

static void grid_sample_partial_shape(const node *n, tensor_info *out) {
  shape_of_rank(out, max_i64(node_input(n, 0)->rank, node_input(n, 1)->rank));
}

/* The cell that stands in for one that may be outside, or -1 for a zero. */
static int64_t border_cell(const linnet_grid_sample *sample, int64_t cell, int64_t size) {
  if (cell >= 0 && cell < size)
    return cell;
  if (sample->border == LINNET_GRID_ZEROS || size == 0)
    return -1;
  if (sample->border == LINNET_GRID_REPLICATE || size == 1)
    return clamp_i64(cell, 0, size - 1);
  int64_t period = 2 * (size - sample->align_corners);
  int64_t phase = (cell % period + period) % period;
  return phase < size ? phase : period - phase - !sample->align_corners;
}

static double cubic_weight(double distance) {
  const double a = -0.75;
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((distance - 5) * distance + 8) * distance * a - 4 * a;
}

void grid_taps_at(const linnet_grid_sample *sample, double position, int64_t size,
                  grid_taps *taps) {
  const double far = 0x1p50;
  double x = grid_coordinate(sample, position, size);
  x = x > far ? far : x > -far ? x : -far; /* NaN goes far outside too */
  bool is_cubic = sample->method == LINNET_RESIZE_BICUBIC;
  if (sample->method == LINNET_RESIZE_NEAREST)
    x = rint(x);
  int64_t below = (int64_t)x - ((double)(int64_t)x > x);
  int count = 0;
  for (int64_t near = below - is_cubic; near <= below + 1 + is_cubic; near++) {
    double distance = fabs((double)near - x);
    taps->weights[count] = is_cubic ? cubic_weight(distance) : 1 - distance;
    taps->cells[count] = border_cell(sample, near, size);
    count += taps->cells[count] >= 0 && taps->weights[count] != 0;
  }
  taps->count = count;
}

/* Interpolates along `axis` and the spatial axes after it. */
static double interpolate(const tensor *x, const grid_taps *taps, int axis, int64_t offset) {
  if (axis == x->info.rank - 1)
    return element_get_real(&x->info, x->data, offset);
  double sum = 0;
  for (int i = 0; i < taps[axis].count; i++)
    sum += taps[axis].weights[i] *
           interpolate(x, taps, axis + 1, offset + taps[axis].cells[i] * x->strides[axis]);
  return sum;
}

static linnet_status grid_sample_eval(const evaluation *e) {
  const tensor *x = &e->inputs[0];
  const tensor *grid = &e->inputs[1];
  const tensor *y = &e->outputs[0];
  int spatial = x->info.rank - 2;
  int64_t channels = x->info.dims[spatial + 1];
  int64_t points = info_product(&y->info, 1, spatial + 1);
  for (int64_t point = 0; point < y->info.dims[0] * points; point++) {
    grid_taps taps[MAX_RANK];
    for (int axis = 1; axis <= spatial; axis++) {
      double position = element_get_real(&grid->info, grid->data, (point + 1) * spatial - axis);
      grid_taps_at(e->node->descriptor, position, x->info.dims[axis], &taps[axis]);
    }
    for (int64_t channel = 0; channel < channels; channel++)
      element_set_real(&y->info, y->data, point * channels + channel,
                       interpolate(x, taps, 1, point / points * x->strides[0] + channel));
  }
  return LINNET_OK;
}

const op op_grid_sample = {
    .name = "grid_sample",
    .fields = FIELDS(linnet_grid_sample, grid_sample_fields),
    .required_inputs = 2,
    .converts = true,
    .type = computed_type,
    .shape = grid_sample_shape,
    .partial_shape = grid_sample_partial_shape,
    .eval = grid_sample_eval,
};
