/* Grid sample of float32 images. Each output pixel is a blend of input pixels, which the resize
   kernels take as short rows. A row of the step is one output pixel. */
#include "ops/grid_sample.h"

#include <math.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels/resample.h"
#include "ops/shape.h"

enum { FEW_CHANNELS = 4 };

typedef struct grid_state {
  linnet_grid_sample options;
  blend_rows_kernel *blend;
  int64_t points; /* in each image */
} grid_state;

static void sample_pixel(const grid_state *g, const tensor *x, const float *image,
                         const double position[2], float *out) {
  grid_taps across, down;
  grid_taps_at(&g->options, position[0], x->info.dims[2], &across);
  grid_taps_at(&g->options, position[1], x->info.dims[1], &down);
  const void *pixels[MOST_GRID_TAPS * MOST_GRID_TAPS];
  float weights[COUNT_OF(pixels)];
  size_t count = 0;
  for (int i = 0; i < down.count; i++) {
    for (int j = 0; j < across.count; j++, count++) {
      pixels[count] = image + down.cells[i] * x->strides[1] + across.cells[j] * x->strides[2];
      weights[count] = (float)(down.weights[i] * across.weights[j]);
    }
  }
  g->blend(&(row_blend){pixels, weights, count}, out, (size_t)x->info.dims[3]);
}

/* The two cells around a position. One that is outside becomes the nearest, or has no weight. */
typedef struct neighbours {
  int64_t offsets[2];
  float weights[2];
} neighbours;

static inline neighbours neighbours_at(const grid_state *g, const tensor *x, int axis,
                                       double position) {
  int64_t size = x->info.dims[axis];
  double shifted = grid_coordinate(&g->options, position, size) + 1;
  shifted = shifted > 0 ? shifted : 0;
  shifted = shifted < (double)(size + 1) ? shifted : (double)(size + 1);
  int64_t above = (int64_t)shifted, first = clamp_i64(above - 1, 0, size - 1);
  int64_t second = min_i64(above, size - 1);
  float fraction = (float)(shifted - (double)above);
  bool replicates = g->options.border == LINNET_GRID_REPLICATE;
  return (neighbours){{first * x->strides[axis], second * x->strides[axis]},
                      {(1 - fraction) * (float)(replicates | (first == above - 1)),
                       fraction * (float)(replicates | (second == above))}};
}

/* Bilinear sampling without branches, as optical flow and warps need for their few channels. It
   gives up on NaN, which may have come from a cell without weight. */
static bool sample_narrow_pixel(const grid_state *g, const tensor *x, const float *image,
                                const double position[2], float *out) {
  neighbours across = neighbours_at(g, x, 2, position[0]);
  neighbours down = neighbours_at(g, x, 1, position[1]);
  const float *upper = image + down.offsets[0], *lower = image + down.offsets[1];
  for (int64_t c = 0; c < x->info.dims[3]; c++) {
    int64_t left = across.offsets[0] + c, right = across.offsets[1] + c;
    out[c] = (upper[left] * down.weights[0] + lower[left] * down.weights[1]) * across.weights[0] +
             (upper[right] * down.weights[0] + lower[right] * down.weights[1]) * across.weights[1];
    if (isnan(out[c]))
      return false;
  }
  return true;
}

/* The same for many channels. Cells without weight are left out. */
static void sample_wide_pixel(const grid_state *g, const tensor *x, const float *image,
                              const double position[2], float *out) {
  neighbours across = neighbours_at(g, x, 2, position[0]);
  neighbours down = neighbours_at(g, x, 1, position[1]);
  const void *pixels[4];
  float weights[4];
  size_t count = 0;
  for (int tap = 0; tap < 4; tap++) {
    pixels[count] = image + down.offsets[tap / 2] + across.offsets[tap % 2];
    weights[count] = down.weights[tap / 2] * across.weights[tap % 2];
    count += weights[count] != 0;
  }
  g->blend(&(row_blend){pixels, weights, count}, out, (size_t)x->info.dims[3]);
}

static linnet_status grid_run(const step *s, const tile *t) {
  const grid_state *g = s->state;
  const tensor *x = &t->inputs[0], *grid = &t->inputs[1];
  int64_t output_step = tensor_pixel_stride(t->outputs);
  bool is_simple =
      g->options.method == LINNET_RESIZE_BILINEAR && g->options.border != LINNET_GRID_REFLECT;
  for (int64_t point = t->rows.begin; point < t->rows.end; point++) {
    double position[2];
    for (int i = 0; i < COUNT_OF(position); i++)
      position[i] = grid->info.dtype == LINNET_FLOAT32
                        ? ((const float *)grid->data)[2 * point + i]
                        : ((const double *)grid->data)[2 * point + i];
    const float *image = (const float *)x->data + point / g->points * x->strides[0];
    float *out = (float *)t->outputs->data + point * output_step;
    if (!is_simple)
      sample_pixel(g, x, image, position, out);
    else if (x->info.dims[3] > FEW_CHANNELS || !sample_narrow_pixel(g, x, image, position, out))
      sample_wide_pixel(g, x, image, position, out);
  }
  return LINNET_OK;
}

static bool grid_accepts(const node *n) {
  const tensor_info *x = node_input(n, 0), *grid = node_input(n, 1);
  return x->rank == 4 && info_elements(x) > 0 && info_is_float32(x) &&
         info_is_float32(node_output(n, 0)) &&
         (info_is_float32(grid) || grid->dtype == LINNET_FLOAT64);
}

static linnet_status grid_compile(compiler *c, node *n) {
  const tensor_info *y = node_output(n, 0);
  grid_state *g;
  TRY_NEW(g, c->arena, 1, c->err);
  *g = (grid_state){*(const linnet_grid_sample *)n->descriptor,
                    cpu_kernels(c)->resample->rows_from[SAMPLE_FLOAT32], info_product(y, 1, 3)};
  step s = {"grid sample", g, grid_run, READS({node_value(n, 0), LAYOUT_LINES}, {node_value(n, 1)}),
            WRITES({n->outputs[0], LAYOUT_PIXELS})};
  s.rows = info_product(y, 0, 3);
  s.seconds = 2e-8 * (double)s.rows + 2e-10 * (double)info_elements(y);
  return compiler_add_step(c, &s);
}

const cpu_rule grid_sample_rules[] = {{&op_grid_sample, grid_accepts, grid_compile}, {0}};
