/* Writes an output as pictures: its values as levels, or its classes as colours. */
#include "common/tensor.h"
#include "data/images.h"

#include <inttypes.h>
#include <math.h>

/* Lists of boxes and scores are tables too, but narrow ones. */
enum { SHORTEST_SIDE = 5 };

/* One picture of a batch. */
typedef struct plane {
  const linnet_tensor *tensor;
  int64_t start, height, width, channels;
  bool channels_first;
} plane;

static double value_at(const plane *p, int64_t pixel, int64_t channel) {
  int64_t offset =
      p->channels_first ? channel * p->height * p->width + pixel : pixel * p->channels + channel;
  return value_of(p->tensor, p->start + offset);
}

static uint64_t class_at(const plane *p, int64_t pixel) {
  if (p->channels == 1)
    return (uint64_t)fmin(fmax(value_at(p, pixel, 0), 0), UINT32_MAX);
  int64_t best = 0;
  double most = value_at(p, pixel, 0);
  for (int64_t channel = 1; channel < p->channels; channel++) {
    double value = value_at(p, pixel, channel);
    best = value > most ? channel : best;
    most = value > most ? value : most;
  }
  return best;
}

/* Pascal VOC's colours: a class's bits are dealt out to red, green and blue, from the top down. */
static picture paint_classes(const plane *p, const char *path) {
  picture result = new_picture(path, p->height, p->width, 3);
  for (int64_t pixel = 0; pixel < p->height * p->width; pixel++) {
    uint64_t class = class_at(p, pixel);
    for (int bit = 0; bit < 24 && class >> bit; bit++)
      result.pixels[3 * pixel + bit % 3] |= (class >> bit & 1) << (7 - bit / 3);
  }
  return result;
}

static pixel_range range_of(const plane *p, int chosen) {
  const linnet_tensor_info *info = &p->tensor->info;
  if (chosen || (info->dtype == LINNET_UINT8 && !is_quantized(info) && p->channels == 3))
    return pixel_ranges[chosen ? chosen : RANGE_BYTES];
  pixel_range range = {.black = INFINITY, .white = -INFINITY};
  for (int64_t i = 0; i < p->height * p->width * p->channels; i++) {
    double value = value_of(p->tensor, p->start + i);
    if (value < range.black && isfinite(value))
      range.black = value;
    if (value > range.white && isfinite(value))
      range.white = value;
  }
  return range;
}

static picture paint_levels(const plane *p, pixel_range range, const char *path) {
  picture result = new_picture(path, p->height, p->width, p->channels);
  uint8_t *next = result.pixels;
  for (int64_t pixel = 0; pixel < p->height * p->width; pixel++)
    for (int64_t channel = 0; channel < p->channels; channel++) {
      double level = (value_at(p, pixel, channel) - range.black) / (range.white - range.black);
      *next++ = level >= 1 ? UINT8_MAX : level > 0 ? lrint(UINT8_MAX * level) : 0;
    }
  return result;
}

static void write_plane(const plane *p, const char *path, const options *o) {
  const linnet_tensor_info *info = &p->tensor->info;
  bool is_index = !is_floating(info->dtype) && !is_quantized(info) && !o->png_range &&
                  linnet_dtype_size(info->dtype) > 1;
  if (p->channels == 1 ? is_index : p->channels != 3) {
    picture classes = paint_classes(p, path);
    write_png(path, &classes);
    note("%s has a colour for each class", path);
    return;
  }
  pixel_range range = range_of(p, o->png_range);
  picture levels = paint_levels(p, range, path);
  for (int64_t i = 0; o->bgr && p->channels == 3 && i < p->height * p->width; i++) {
    uint8_t *pixel = &levels.pixels[3 * i], blue = pixel[0];
    pixel[0] = pixel[2];
    pixel[2] = blue;
  }
  write_png(path, &levels);
  note("%s has black for %g and white for %g", path, range.black, range.white);
}

/* Gives the first picture of a batch, and returns their number. */
static int64_t find_planes(const linnet_tensor *tensor, plane *first) {
  const linnet_tensor_info *info = &tensor->info;
  image_axes axes;
  if (element_count(info) == 0 || !find_image_axes(info, &axes))
    return 0;
  *first = (plane){.tensor = tensor,
                   .height = info->dims[axes.height],
                   .width = info->dims[axes.width],
                   .channels = axis_size(info, axes.channel),
                   .channels_first = axes.channel < axes.height};
  bool is_narrow = first->height < SHORTEST_SIDE || first->width < SHORTEST_SIDE;
  return is_narrow ? 0 : axis_size(info, axes.batch);
}

word_list picture_paths(const char *stem, const linnet_tensor *tensor) {
  word_list paths = {0};
  for (int64_t i = 0, count = find_planes(tensor, &(plane){0}); i < count; i++)
    append_word(&paths,
                count == 1 ? format("%s.png", stem) : format("%s_%" PRId64 ".png", stem, i));
  return paths;
}

void write_pictures(const word_list *paths, const linnet_tensor *tensor, const options *o) {
  plane p = {0};
  find_planes(tensor, &p);
  for (int i = 0; i < paths->count; i++, p.start += p.height * p.width * p.channels)
    write_plane(&p, paths->words[i], o);
}
