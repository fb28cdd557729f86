/* PNG, through libpng. */
#include "pictures/picture.h"

#include <png.h>
#include <string.h>

typedef struct reader {
  png_structp png;
  png_infop info;
  const content *file;
  size_t position;
} reader;

static _Noreturn void report_error(png_structp png, const char *message) {
  const reader *r = png_get_error_ptr(png);
  fail("%s is a PNG picture that cannot be read: %s", r->file->path, message);
}

/* Warnings are about chunks that do not bear on the pixels. */
static void ignore_warning(png_structp png, const char *message) { (void)png, (void)message; }

static void supply_bytes(png_structp png, png_bytep bytes, size_t size) {
  reader *r = png_get_io_ptr(png);
  if (size > r->file->size - r->position)
    png_error(png, "it is cut short");
  memcpy(bytes, r->file->bytes + r->position, size);
  r->position += size;
}

static void destroy_reader(void *context) {
  reader *r = context;
  png_destroy_read_struct(&r->png, &r->info, NULL);
}

/* Blends the last channel, alpha, away. */
static picture on_white(picture p) {
  int colours = p.channels - 1;
  for (int64_t i = 0; i < p.height * p.width; i++) {
    const uint8_t *pixel = &p.pixels[i * p.channels];
    int alpha = pixel[colours];
    for (int k = 0; k < colours; k++)
      p.pixels[i * colours + k] = (pixel[k] * alpha + 127) / UINT8_MAX + (UINT8_MAX - alpha);
  }
  p.channels = colours;
  return p;
}

/* libpng's simplified interface would apply gamma, which no training pipeline does. */
picture decode_png(const content *file) {
  reader *r = allocate(1, sizeof *r);
  r->file = file;
  r->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, r, report_error, ignore_warning);
  r->info = png_create_info_struct(r->png);
  defer(destroy_reader, r);
  if (!r->info)
    fail("out of memory");
  png_set_read_fn(r->png, r, supply_bytes);
  png_read_info(r->png, r->info);
  png_set_expand(r->png);
  png_set_scale_16(r->png);
  int passes = png_set_interlace_handling(r->png);
  png_read_update_info(r->png, r->info);

  picture p = new_picture(file->path, png_get_image_height(r->png, r->info),
                          png_get_image_width(r->png, r->info), png_get_channels(r->png, r->info));
  for (int64_t row = 0; row < passes * p.height; row++)
    png_read_row(r->png, p.pixels + row % p.height * p.width * p.channels, NULL);
  png_read_end(r->png, r->info);
  if (png_get_color_type(r->png, r->info) & PNG_COLOR_MASK_ALPHA)
    p = on_white(p);

  png_uint_32 size;
  png_bytep exif;
  return png_get_eXIf_1(r->png, r->info, &size, &exif) ? turn_upright(&p, exif, size) : p;
}

void write_png(const char *path, const picture *p) {
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = p->width,
                     .height = p->height,
                     .format = p->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB,
                     .flags = PNG_IMAGE_FLAG_FAST};
  if (!png_image_write_to_file(&image, path, false, p->pixels, 0, NULL))
    fail("cannot write %s: %s", path, image.message);
}
