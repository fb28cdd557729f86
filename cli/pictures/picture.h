/* Pictures in files: JPEG, PNG, and the PPM family. */
#ifndef LINNET_CLI_PICTURES_PICTURE_H
#define LINNET_CLI_PICTURES_PICTURE_H

#include "common/files.h"

typedef struct picture {
  int64_t height, width;
  int channels; /* 1 for grey, or 3 for red, green and blue */
  uint8_t *pixels;
} picture;

bool is_picture(const content *file);

/* The picture as a viewer shows it: upright, and on white where it is transparent. */
picture decode_picture(const content *file);

void write_png(const char *path, const picture *p);

/* For the decoders */

/* Black. `path` is for the message if the size is out of bounds. */
picture new_picture(const char *path, int64_t height, int64_t width, int channels);

picture decode_jpeg(const content *file);
picture decode_png(const content *file);
picture decode_ppm(const content *file);

/* Turns a picture as its EXIF block says, given from its TIFF header on. */
picture turn_upright(const picture *p, const uint8_t *exif, size_t size);

#endif
