/* Between pictures and a model's tensors. */
#ifndef LINNET_CLI_IMAGES_H
#define LINNET_CLI_IMAGES_H

#include "job.h"
#include "pictures/picture.h"

/* The axes of a tensor that holds pictures; NO_AXIS for one that it lacks. */
enum { NO_AXIS = -1 };
typedef struct image_axes {
  int batch, height, width, channel;
} image_axes;

/* Reads a shape as NHWC, NCHW, HWC, CHW, NHW or HW. False if it is none of those. */
bool find_image_axes(const linnet_tensor_info *info, image_axes *axes);

static inline int64_t axis_size(const linnet_tensor_info *info, int axis) {
  return axis == NO_AXIS ? 1 : info->dims[axis];
}

/* image_input.c: resizes and normalises a picture. `wanted` is the port's type, with any sizes that
   the user chose. */
linnet_tensor picture_input(job *j, const linnet_port *port, const linnet_tensor_info *wanted,
                            const content *file);

/* image_output.c: STEM.png, or STEM_0.png and so on for a batch; none if the tensor is not shaped
   like pictures. */
word_list picture_paths(const char *stem, const linnet_tensor *tensor);
void write_pictures(const word_list *paths, const linnet_tensor *tensor, const options *o);

/* The real values of black and white, for RANGE_UNIT, RANGE_SIGNED and RANGE_BYTES. */
typedef struct pixel_range {
  const char *name;
  double black, white;
} pixel_range;

extern const pixel_range pixel_ranges[RANGE_BYTES + 1];

#endif
