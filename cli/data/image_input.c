/* Makes a model's input from a picture. How its pixels are scaled is known or asked, not
   guessed. */
#include "common/tensor.h"
#include "common/text.h"
#include "data/images.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COLOURS = 3 };

/* A pixel p, from 0 to 255, becomes (p - mean) / deviation. */
typedef struct normalization {
  double mean[COLOURS], deviation[COLOURS];
  const char *description; /* NULL while it is unknown */
} normalization;

/* Follows a normalization by a further (x - mean) / deviation. */
static void normalize_further(normalization *n, const double *mean, const double *deviation) {
  for (int k = 0; k < COLOURS; k++) {
    n->mean[k] += mean[k] * n->deviation[k];
    n->deviation[k] *= deviation[k];
  }
}

static normalization into_range(int range, const char *reason) {
  const pixel_range *r = &pixel_ranges[range];
  double deviation = 255 / (r->white - r->black), mean = -r->black * deviation;
  return (normalization){
      {mean, mean, mean}, {deviation, deviation, deviation}, format("%s%s", r->name, reason)};
}

/* One number for all channels, or one for each. No words at all leave `values` as they are. */
static bool parse_channel_values(const word_list *words, int channels, double values[COLOURS]) {
  if (words->count > 1 && words->count != channels)
    return false;
  for (int k = 0; words->count && k < COLOURS; k++) {
    const char *word = words->words[k % words->count];
    char *end;
    values[k] = strtod(word, &end);
    if (*end || end == word || !isfinite(values[k]))
      return false;
  }
  return true;
}

static bool parse_statistics(const word_list *mean, const word_list *deviation, int channels,
                             normalization *n) {
  *n = (normalization){.deviation = {1, 1, 1}};
  n->description = format("mean %s and std %s", mean->count ? join_words(mean, ",") : "0",
                          deviation->count ? join_words(deviation, ",") : "1");
  return parse_channel_values(mean, channels, n->mean) &&
         parse_channel_values(deviation, channels, n->deviation) && n->deviation[0] != 0 &&
         n->deviation[1] != 0 && n->deviation[2] != 0;
}

static normalization imagenet(const options *o, int channels) {
  static const double mean[2][COLOURS] = {{0.485, 0.456, 0.406}, {0.406, 0.456, 0.485}};
  static const double deviation[2][COLOURS] = {{0.229, 0.224, 0.225}, {0.225, 0.224, 0.229}};
  if (channels != COLOURS || o->mean.count || o->deviation.count)
    fail_usage("--range imagenet is for models of three colours, and sets --mean and --std itself");
  normalization n = into_range(RANGE_UNIT, " with ImageNet's mean and std");
  normalize_further(&n, mean[o->bgr], deviation[o->bgr]);
  return n;
}

static normalization from_options(const options *o, int channels) {
  if (o->range == RANGE_IMAGENET)
    return imagenet(o, channels);
  if (!o->mean.count && !o->deviation.count)
    return o->range ? into_range(o->range, "") : (normalization){0};
  normalization given;
  if (!parse_statistics(&o->mean, &o->deviation, channels, &given))
    fail_usage("--mean and --std take one number, or one for each of the input's %d channels, and "
               "--std cannot be 0",
               channels);
  if (!o->range && (given.deviation[0] < 1 || (given.mean[0] > 0 && given.mean[0] < 1)))
    fail_usage("%s look meant for pixels in 0..1; add --range 0..1, or else --range 0..255",
               given.description);
  normalization n =
      into_range(o->range ? o->range : RANGE_BYTES, format(", %s", given.description));
  normalize_further(&n, given.mean, given.deviation);
  return n;
}

static word_list metadata_words(const job *j, const char *key) {
  const linnet_model_info *model = linnet_model_describe(j->model);
  word_list words = {0};
  for (int i = 0; i < model->metadata_count && !words.count; i++)
    if (strcmp(model->metadata[i].key, key) == 0)
      split_words(&words, model->metadata[i].bytes, " ");
  return words;
}

static normalization from_metadata(const job *j, const linnet_port *port, int channels) {
  word_list mean = metadata_words(j, format("mean:%s", port->name));
  word_list deviation = metadata_words(j, format("std:%s", port->name));
  normalization n;
  if (!mean.count || !deviation.count || !parse_statistics(&mean, &deviation, channels, &n))
    return (normalization){0};
  n.description = format("%s, from the model's metadata", n.description);
  return n;
}

/* Wider types tell nothing: they are symmetric about zero, whatever the pixels' range. */
static normalization from_quantization(const linnet_tensor_info *info) {
  bool is_signed = info->dtype == LINNET_INT8;
  double scale = info->quantization.scale;
  double black = scale * ((is_signed ? INT8_MIN : 0) - (double)info->quantization.zero_point);
  for (int range = RANGE_UNIT; range <= RANGE_BYTES; range++) {
    const pixel_range *r = &pixel_ranges[range];
    double error = fmax(fabs(black - r->black), fabs(black + 255 * scale - r->white));
    if ((is_signed || info->dtype == LINNET_UINT8) && error <= 1.5 * scale)
      return into_range(range, ", from the input's quantization");
  }
  return (normalization){0};
}

static normalization find_normalization(const job *j, const linnet_port *port, int channels) {
  normalization n = from_options(j->options, channels);
  if (!n.description && port->info.dtype == LINNET_UINT8 && !is_quantized(&port->info))
    n = into_range(RANGE_BYTES, ", as the input is plain uint8");
  if (!n.description)
    n = from_metadata(j, port, channels);
  if (!n.description)
    n = from_quantization(&port->info);
  if (!n.description)
    fail_usage("the model does not say how '%s' wants its pixels scaled. Add one of:\n"
               "  --range 0..1, --range -1..1 or --range 0..255\n"
               "  --range imagenet      as in torchvision and most of timm\n"
               "  --mean M --std S      for (pixel - M) / S, with pixels in 0..255\n"
               "and --bgr if it wants blue first.",
               port->name);
  return n;
}

static int64_t side_of(const linnet_port *port, const linnet_tensor_info *wanted, int axis) {
  bool has_default = wanted->dims[axis] == LINNET_DYNAMIC && port->default_dims[axis] > 1;
  return has_default ? port->default_dims[axis] : wanted->dims[axis];
}

/* Sides that the model leaves open are the picture's own, or keep its proportions. */
static void choose_size(int64_t height, int64_t width, const picture *p, int64_t size[2]) {
  if (height == LINNET_DYNAMIC && width == LINNET_DYNAMIC)
    height = p->height;
  double aspect = (double)p->width / p->height;
  size[0] = height != LINNET_DYNAMIC ? height : llrint(fmax(width / aspect, 1));
  size[1] = width != LINNET_DYNAMIC ? width : llrint(fmax(height * aspect, 1));
}

static image_axes checked_axes(const linnet_port *port, const linnet_tensor_info *wanted) {
  image_axes axes;
  bool is_image = find_image_axes(wanted, &axes);
  int64_t channels = is_image ? axis_size(wanted, axes.channel) : 0;
  if (wanted->rank == LINNET_DYNAMIC || channels == LINNET_DYNAMIC)
    fail_usage("the model leaves open where the channels of '%s' are; add --shape, as in "
               "1x3x224x224",
               port->name);
  if ((channels != 1 && channels != COLOURS) || axis_size(wanted, axes.batch) > 1)
    fail_usage("the input '%s', %s, is not one picture of 1 or 3 channels; give it a .npy file",
               port->name, type_text(wanted));
  return axes;
}

linnet_tensor picture_input(job *j, const linnet_port *port, const linnet_tensor_info *wanted,
                            const content *file) {
  static const char *const orders[] = {
      [LINNET_PIXELS_RGB] = "RGB", [LINNET_PIXELS_BGR] = "BGR", [LINNET_PIXELS_GREY] = "grey"};
  const options *o = j->options;
  image_axes axes = checked_axes(port, wanted);
  int channels = axis_size(wanted, axes.channel);
  normalization n = find_normalization(j, port, channels);
  picture p = decode_picture(file);

  linnet_prepare_image how = {
      .format = p.channels == 1 ? LINNET_PIXELS_GREY : LINNET_PIXELS_RGB,
      .order = o->bgr ? LINNET_PIXELS_BGR : LINNET_PIXELS_RGB,
      .fit = o->fit ? o->fit - 1 : LINNET_FIT_STRETCH,
      .antialias = true,
      .channels_first = axes.channel < axes.height,
  };
  choose_size(side_of(port, wanted, axes.height), side_of(port, wanted, axes.width), &p, how.size);
  how.order = channels == 1 ? LINNET_PIXELS_GREY : how.order;
  for (int k = 0; k < channels; k++) {
    how.mean[k] = n.mean[k];
    how.scale[k] = 1 / n.deviation[k];
  }
  /* The operator gives float32, which converts to every other type. */
  linnet_tensor frame = {{LINNET_UINT8, 3, {p.height, p.width, p.channels}}, p.pixels};
  linnet_tensor input = apply_operation((linnet_operation){LINNET_OP_PREPARE_IMAGE, &how}, &frame);
  input.info.rank = wanted->rank;
  for (int axis = 0; axis < wanted->rank; axis++)
    input.info.dims[axis] = axis == axes.channel ? channels : 1;
  input.info.dims[axes.height] = how.size[0];
  input.info.dims[axes.width] = how.size[1];

  bool *is_explained = &j->is_explained[port - j->signature->inputs];
  if (!*is_explained)
    note("'%s' gets %" PRId64 "x%" PRId64 " %s, pixels: %s", printable(port->name), how.size[1],
         how.size[0], orders[how.order], n.description);
  *is_explained = true;
  return convert_tensor(&input, wanted->dtype, wanted->quantization);
}
