/* What reading and writing pictures share: the axes of a tensor, and the ranges of pixels. */
#include "data/images.h"

const pixel_range pixel_ranges[] = {
    [RANGE_UNIT] = {"0..1", 0, 1},
    [RANGE_SIGNED] = {"-1..1", -1, 1},
    [RANGE_BYTES] = {"0..255", 0, 255},
};

static bool is_colour_count(int64_t size) { return size == 1 || size == 3; }

/* Of three sizes, the channels are the first or the last: the one that can be colours, or else the
   one that is not a side of a square, or else the smaller. */
static bool has_channels_last(const int64_t dims[3]) {
  if (is_colour_count(dims[0]) != is_colour_count(dims[2]))
    return is_colour_count(dims[2]);
  if ((dims[0] == dims[1]) != (dims[1] == dims[2]))
    return dims[0] == dims[1];
  return (uint64_t)dims[2] <= (uint64_t)dims[0]; /* a dynamic size counts as large */
}

bool find_image_axes(const linnet_tensor_info *info, image_axes *axes) {
  const int64_t *dims = info->dims;
  bool starts_with_batch = dims[0] == 1 || (dims[0] == LINNET_DYNAMIC && dims[1] != dims[0]);
  if (info->rank == 4)
    *axes = has_channels_last(dims + 1) ? (image_axes){0, 1, 2, 3} : (image_axes){0, 2, 3, 1};
  else if (info->rank == 3 && !starts_with_batch && is_colour_count(dims[2]))
    *axes = (image_axes){NO_AXIS, 0, 1, 2};
  else if (info->rank == 3)
    *axes = dims[0] == 3 ? (image_axes){NO_AXIS, 1, 2, 0} : (image_axes){0, 1, 2, NO_AXIS};
  else if (info->rank == 2 && dims[0] != LINNET_DYNAMIC)
    *axes = (image_axes){NO_AXIS, 0, 1, NO_AXIS};
  else
    return false;
  return dims[axes->height] != 1 && dims[axes->width] != 1;
}
