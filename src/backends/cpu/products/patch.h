/* The geometry of a convolution, and the patches in which its output is computed.

   A patch whose windows reach into the padding is staged: its input is copied to scratch memory
   with a border of zeros, so that no matrix tile has to know about borders. */
#ifndef LINNET_BACKENDS_CPU_PATCH_H
#define LINNET_BACKENDS_CPU_PATCH_H

#include "backends/cpu/kernels/move.h"
#include "backends/cpu/kernels/rows.h"
#include "backends/step.h"
#include "ops/window.h"

/* Every convolution has three axes here; those that it lacks have one cell and one tap. */
typedef struct {
  int64_t batch;
  window_axis z, y, x;
  int64_t in_channels, out_channels, groups;
} conv_shape;

/* Output rows y by columns x of one plane, which is an image or a slice of a volume. */
typedef struct {
  int64_t plane;
  range y, x;
} patch;

/* Of a convolution, or of a transposed one, to which the functions on windows do not apply. */
conv_shape conv_shape_of(const node *n);

/* Of a product of `rows` rows, seen as a 1x1 convolution. */
conv_shape conv_shape_of_matrix(int64_t rows, int64_t depth, int64_t columns);

static inline int64_t conv_taps(const conv_shape *s) { return s->z.size * s->y.size * s->x.size; }

/* Whether there are at most two axes. */
bool conv_is_flat(const conv_shape *s);

/* Whether each output pixel reads just its own input pixel. */
bool conv_is_pointwise(const conv_shape *s);

/* Whether y and x are the axes of an [N, H, W, C] input. Only such a one is staged at any
   strides. */
static inline bool conv_reads_images(const conv_shape *s, const tensor_info *input) {
  return input->rank == 4 && input->dims[1] == s->y.input && s->y.input > 1;
}

/* A picture often comes as planes. With few of them, staging can also interleave them. */
static inline bool conv_may_read_planes(const conv_shape *s, const tensor_info *input) {
  enum { PICTURE_CHANNELS = 4 };
  return s->in_channels <= PICTURE_CHANNELS && conv_reads_images(s, input);
}

static inline int64_t conv_output_pixels(const conv_shape *s) {
  return s->batch * s->z.output * s->y.output * s->x.output;
}

/* The input cells that some outputs read, including those in the padding. */
static inline range conv_axis_reads(const window_axis *a, range outputs) {
  return (range){outputs.begin * a->stride - a->before,
                 (outputs.end - 1) * a->stride + (a->size - 1) * a->dilation + 1 - a->before};
}

/* The input rows that output rows read, both numbered through the whole batch of images. */
range conv_rows_read(const conv_shape *s, range rows);

/* Takes the next patch of at most `limit` pixels off a range of output pixels. */
patch patch_take(const conv_shape *s, range *pixels, int64_t limit);

/* The first patch of the whole output, which no other exceeds. */
patch patch_largest(const conv_shape *s, int64_t limit);

static inline int64_t patch_pixels(patch p) { return range_size(p.y) * range_size(p.x); }

/* A box of input pixels, and the bytes from one to the next along each axis. */
typedef struct {
  const char *first;
  ptrdiff_t z_step, y_step, x_step;
} input_box;

/* The cells of one image of the batch that make up a box. */
typedef struct {
  int64_t image;
  range z, y, x;
} input_cells;

input_cells patch_reads(const conv_shape *s, patch p);
bool cells_are_inside(const conv_shape *s, input_cells cells);

/* The number of elements in a staged box, which may be too many for an integer. */
double cells_elements(const conv_shape *s, input_cells cells);

input_box box_in_place(const conv_shape *s, const tensor *input, input_cells cells);

/* Copies the cells densely to `scratch`, with zero bytes for those outside the input. */
input_box box_staged(const conv_shape *s, const tensor *input, input_cells cells, void *scratch);

/* The same for floats, which may come as planes if there is a `move` to interleave them. */
input_box box_staged_densely(const conv_shape *s, const tensor *input, input_cells cells,
                             void *scratch, const move_kernels *move);

/* The same by another way of copying a line, which makes each byte `growth` bytes. */
typedef struct {
  line_stager *stage;
  const void *context;
  size_t growth;
} stager;

input_box box_staged_by(const conv_shape *s, const tensor *input, input_cells cells, void *scratch,
                        const stager *how);

/* The windows of a patch as rows of `depth` bytes per tap, whose offsets are written to `taps`.
   With `merged`, each kernel row counts as one tap, which needs dense and undilated pixels. */
matrix_rows patch_rows(const conv_shape *s, patch p, input_box box, size_t depth, bool merged,
                       ptrdiff_t *taps);

#endif
