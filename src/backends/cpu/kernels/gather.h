/* Copies of pixels and rows, for nearest-pixel resize and for pad. Sizes and strides are in
   bytes. */
#ifndef LINNET_KERNELS_GATHER_H
#define LINNET_KERNELS_GATHER_H

#include <stdbool.h>

#include "backends/cpu/kernels/picks.h"

typedef struct strided {
  void *data;
  ptrdiff_t stride;
} strided;

/* A padded line is `middle` input pixels from `first_kept` on, between two borders. */
typedef struct line_borders {
  size_t pixel_bytes, before, middle, after, first_kept;
  const int32_t *sources; /* the input pixel for each pixel of both borders; NULL to use `fill` */
  const char *fill;       /* as long as either border, and at least 16 bytes */
  bool streams;           /* a long middle is written around the cache */
} line_borders;

enum { ROWS_TOGETHER = 4 };

typedef struct gather_kernels {
  /* Item i of `to` becomes item i of `from`, or else item sources[i]. Each has `size` bytes. */
  void (*copy)(strided to, strided from, size_t count, size_t size);
  void (*copy_chosen)(strided to, strided from, const int32_t *sources, size_t count, size_t size);
  /* The same for ROWS_TOGETHER dense rows of 1- or 4-byte items, whose cache misses then
     overlap. */
  void (*copy_chosen_rows)(strided to, const char *const *from, const int32_t *sources,
                           size_t count, size_t size);

  void (*pad_lines)(strided to, strided from, size_t count, const line_borders *borders);

  /* A block is one vector of 32-bit indices, or of 16-bit indices, and has no weights. */
  void (*pick_words)(const picks *table, const void *row, void *out);
  void (*pick_words_twice)(const picks *table, const void *row, void *out, void *again);
  void (*pick_bytes)(const picks *table, const void *row, void *out);
} gather_kernels;

#endif
