#include "backends/cpu/kernels/gather.h"

#include "backends/cpu/simd/stream.h"

/* From LONG_COPY bytes on, the C library's copy is worth its call. */
enum { LONG_COPY = 2048 };

/* Copies `piece` bytes, or up to twice that as two pieces that overlap. */
SIMD_INLINE void copy_pieces(char *to, const char *from, size_t size, size_t piece) {
  memcpy(to, from, piece);
  if (size != piece)
    memcpy(to + size - piece, from + size - piece, piece);
}

SIMD_INLINE void copy_bytes(char *to, const char *from, size_t size) {
  if (size >= LONG_COPY) {
    memcpy(to, from, size);
  } else if (size >= VECTOR_BYTES) {
    size_t last = size - VECTOR_BYTES;
    for (size_t i = 0; i < last; i += VECTOR_BYTES)
      vbyte_store(to + i, vbyte_load(from + i));
    vbyte_store(to + last, vbyte_load(from + last));
  } else {
    UNROLL
    for (int bit = __builtin_ctz(VECTOR_BYTES) - 1; bit >= 0; bit--) {
      if (size >> bit) {
        copy_pieces(to, from, size, (size_t)1 << bit);
        break;
      }
    }
  }
}

/* `piece` is as for copy_pieces, or 0 to have one found for each item. */
SIMD_INLINE void copy_items(strided to, strided from, const int32_t *sources, size_t count,
                            size_t size, size_t piece) {
  char *out = to.data;
  UNROLL_BY(4)
  for (size_t i = 0; i < count; i++, out += to.stride) {
    const char *in = (const char *)from.data + (sources ? sources[i] : (ptrdiff_t)i) * from.stride;
    if (piece)
      copy_pieces(out, in, size, piece);
    else
      copy_bytes(out, in, size);
  }
}

/* The commonest sizes of pixel get loops of their own: X(size, piece). */
#define PIXEL_SIZES(X) X(1, 1) X(2, 2) X(3, 2) X(4, 4) X(12, 8) X(16, 16)

SIMD_INLINE void copy_pixels(strided to, strided from, const int32_t *sources, size_t count,
                             size_t size) {
#define COPY_CASE(bytes, piece)                                                                    \
  case bytes: copy_items(to, from, sources, count, bytes, piece); break;
  switch (size) {
    PIXEL_SIZES(COPY_CASE)
  default:
    if (size > 16 && size <= 32)
      copy_items(to, from, sources, count, size, 16);
    else if (size > 64 && size <= 128)
      copy_items(to, from, sources, count, size, 64);
    else
      copy_items(to, from, sources, count, size, 0);
  }
}

static void copy(strided to, strided from, size_t count, size_t size) {
  copy_pixels(to, from, NULL, count, size);
}

__attribute__((nonnull)) static void copy_chosen(strided to, strided from, const int32_t *sources,
                                                 size_t count, size_t size) {
  copy_pixels(to, from, sources, count, size);
}

SIMD_INLINE void copy_together(strided to, const char *const *from, const int32_t *sources,
                               size_t count, size_t size) {
  const char *rows[ROWS_TOGETHER];
  memcpy(rows, from, sizeof rows);
  for (size_t i = 0; i < count; i++) {
    size_t offset = (size_t)sources[i] * size;
    UNROLL
    for (int row = 0; row < ROWS_TOGETHER; row++)
      memcpy((char *)to.data + row * to.stride + i * size, rows[row] + offset, size);
  }
}

static void copy_chosen_rows(strided to, const char *const *from, const int32_t *sources,
                             size_t count, size_t size) {
  if (size == 1)
    copy_together(to, from, sources, count, 1);
  else
    copy_together(to, from, sources, count, 4);
}

static void stream_bytes(char *to, const char *from, size_t size) {
  size_t done = -(uintptr_t)to % VECTOR_BYTES;
  vbyte_store_partial(to, vbyte_load(from), done);
  for (; done + VECTOR_BYTES <= size; done += VECTOR_BYTES)
    vbyte_stream(to + done, vbyte_load(from + done));
  vbyte_store_partial(to + done, vbyte_load_partial(from + done, size - done), size - done);
}

/* A border of up to this many bytes is filled with one store, which the middle then overwrites. */
enum { NARROW_FILL = 16 };

SIMD_INLINE void add_border(char *to, strided line, line_borders b, size_t first, size_t count,
                            size_t piece) {
  size_t size = (size_t)line.stride;
  if (piece || b.sources)
    copy_items((strided){to, line.stride}, line, b.sources + first, count, size, piece);
  else
    copy_bytes(to, b.fill, count * size);
}

SIMD_INLINE void pad_each_line(strided to, strided from, size_t count, line_borders b, size_t size,
                               size_t piece, bool streams) {
  size_t before = b.before * size, middle = b.middle * size, after = b.after * size;
  bool is_narrow = !piece && !b.sources && before <= NARROW_FILL && after <= NARROW_FILL &&
                   middle >= NARROW_FILL && middle < LONG_COPY;
  for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
    strided line = {(char *)from.data + i * from.stride, (ptrdiff_t)size};
    char *left = (char *)to.data + i * to.stride, *right = left + before + middle;
    if (is_narrow) {
      memcpy(left, b.fill, NARROW_FILL);
      memcpy(right + after - NARROW_FILL, b.fill, NARROW_FILL);
    } else {
      add_border(left, line, b, 0, b.before, piece);
    }
    const char *kept = (char *)line.data + b.first_kept * size;
    if (streams)
      stream_bytes(left + before, kept, middle);
    else
      copy_bytes(left + before, kept, middle);
    if (!is_narrow)
      add_border(right, line, b, b.before, b.after, piece);
  }
}

static __attribute__((noinline)) void stream_lines(strided to, strided from, size_t count,
                                                   const line_borders *borders) {
  pad_each_line(to, from, count, *borders, borders->pixel_bytes, 0, true);
  finish_streaming();
}

static void pad_lines(strided to, strided from, size_t count, const line_borders *borders) {
  if (borders->streams && borders->middle * borders->pixel_bytes >= LONG_COPY) {
    stream_lines(to, from, count, borders);
    return;
  }
#define PAD_CASE(bytes, piece)                                                                     \
  case bytes: pad_each_line(to, from, count, *borders, bytes, piece, false); break;
  switch (borders->sources ? borders->pixel_bytes : 0) {
    PIXEL_SIZES(PAD_CASE)
  default: pad_each_line(to, from, count, *borders, borders->pixel_bytes, 0, false);
  }
}

SIMD_INLINE void pick_into(const picks *table, const void *row, char *const *outs, int copies) {
  const pick_block *block = table->blocks, *end = block + table->block_count;
  size_t count = table->output_count;
  for (const vint *indices = table->vectors; block != end; block++) {
    const char *window = (const char *)row + block->from * sizeof(int32_t);
    vint words = vint_pick((vint)vbyte_load(window), (vint)vbyte_load(window + VECTOR_BYTES),
                           indices[block->vector]);
    size_t to = (size_t)block->to;
    UNROLL
    for (int i = 0; i < copies; i++)
      vbyte_store_upto(outs[i] + to * sizeof(int32_t), (vbyte)words,
                       (count - to) * sizeof(int32_t));
  }
}

static void pick_words(const picks *table, const void *row, void *out) {
  pick_into(table, row, (char *[]){out}, 1);
}

static void pick_words_twice(const picks *table, const void *row, void *out, void *again) {
  pick_into(table, row, (char *[]){out, again}, 2);
}

static void pick_bytes(const picks *table, const void *row, void *out) {
  typedef uint8_t half_vbyte __attribute__((vector_size(VECTOR_BYTES / 2)));
  const pick_block *block = table->blocks, *end = block + table->block_count;
  size_t count = table->output_count;
  for (const vshort *indices = table->vectors; block != end; block++) {
    vshort picked = vshort_pick_bytes((const uint8_t *)row + block->from, indices[block->vector]);
    half_vbyte bytes = __builtin_convertvector(picked, half_vbyte);
    size_t to = (size_t)block->to;
    if (count - to >= sizeof bytes) {
      memcpy((char *)out + to, &bytes, sizeof bytes);
    } else {
      vbyte last = {0};
      memcpy(&last, &bytes, sizeof bytes);
      vbyte_store_partial((char *)out + to, last, count - to);
    }
  }
}

const gather_kernels KERNELS(gather) = {.copy = copy,
                                        .copy_chosen = copy_chosen,
                                        .copy_chosen_rows = copy_chosen_rows,
                                        .pad_lines = pad_lines,
                                        .pick_words = pick_words,
                                        .pick_words_twice = pick_words_twice,
                                        .pick_bytes = pick_bytes};
