/* The kernels that copy nearest pixels, against plain C. */
#include "backends/cpu/kernels/gather.h"

#include <string.h>

#include "backends/cpu/kernels/resample.h"
#include "picks.h"

static int random_size(void) { return random_int(1, (int[]){4, 16, 140, 3000}[random_int(0, 3)]); }

static void check_copy(const gather_kernels *kernels, bool chooses) {
  int size = random_size(), count = random_int(1, 9);
  int from_stride = size + random_int(0, 5), to_stride = size + random_int(0, 5);
  begin_case("copy %d items of %d bytes%s", count, size, chooses ? ", chosen" : "");
  size_t to_size = (size_t)(count - 1) * to_stride + size;
  char *from = guarded_bytes((size_t)(count - 1) * from_stride + size);
  char *to = guarded_bytes(to_size), *expected = guarded_copy(to, to_size);
  int32_t *sources = guarded_bytes((size_t)count * sizeof *sources);
  for (int i = 0; i < count; i++) {
    sources[i] = chooses ? random_int(0, count - 1) : i;
    memcpy(&expected[i * to_stride], &from[sources[i] * from_stride], (size_t)size);
  }
  strided target = {to, to_stride}, source = {from, from_stride};
  if (chooses)
    kernels->copy_chosen(target, source, sources, (size_t)count, (size_t)size);
  else
    kernels->copy(target, source, (size_t)count, (size_t)size);
  expect_bytes(to, expected, to_size);
}

static void check_rows(const gather_kernels *kernels, size_t size) {
  int count = random_int(1, 9), stride = count * (int)size;
  begin_case("copy rows of %d items of %zu bytes", count, size);
  size_t to_size = ROWS_TOGETHER * (size_t)stride;
  char *to = guarded_bytes(to_size), *expected = guarded_bytes(to_size);
  int32_t *sources = guarded_bytes((size_t)count * sizeof *sources);
  const char *from[ROWS_TOGETHER];
  for (int i = 0; i < count; i++)
    sources[i] = random_int(0, count - 1);
  for (int row = 0; row < ROWS_TOGETHER; row++) {
    from[row] = guarded_bytes((size_t)stride);
    for (int i = 0; i < count; i++)
      memcpy(&expected[(row * count + i) * size], &from[row][sources[i] * size], size);
  }
  kernels->copy_chosen_rows((strided){to, stride}, from, sources, (size_t)count, size);
  expect_bytes(to, expected, to_size);
}

static void check_pad(const gather_kernels *kernels) {
  int size = random_size(), before = random_int(0, 5), middle = random_int(1, 40),
      after = random_int(0, 5);
  int width = before + middle + after, first = random_int(0, 2), count = random_int(1, 3);
  bool fills = random_int(0, 1);
  begin_case("pad %d + %d + %d pixels of %d bytes", before, middle, after, size);
  int from_stride = (first + middle) * size, to_stride = width * size;
  size_t to_size = (size_t)count * (size_t)to_stride, fill_size = 16 + 5 * (size_t)size;
  char *from = guarded_bytes((size_t)count * (size_t)from_stride), *to = guarded_bytes(to_size);
  char *fill = memset(guarded_bytes(fill_size), 7, fill_size), *expected = guarded_bytes(to_size);
  int32_t sources[10];
  for (int pixel = 0; pixel < width; pixel++) {
    bool is_border = pixel < before || pixel >= before + middle;
    int source = is_border ? random_int(0, first + middle - 1) : pixel - before + first;
    if (is_border)
      sources[pixel < before ? pixel : pixel - middle] = source;
    for (int line = 0; line < count; line++)
      memcpy(&expected[line * to_stride + pixel * size],
             is_border && fills ? fill : &from[line * from_stride + source * size], (size_t)size);
  }
  line_borders borders = {size, before, middle, after, first, fills ? NULL : sources, fill};
  borders.streams = random_int(0, 1);
  kernels->pad_lines((strided){to, to_stride}, (strided){from, from_stride}, (size_t)count,
                     &borders);
  expect_bytes(to, expected, to_size);
}

static void check_pick(const cpu_isa *isa, int unit) {
  int lanes = (int)isa->resample->lanes, latest = random_int(0, 90);
  int slots = unit == 1 ? 2 * lanes : lanes, window = 2 * slots;
  begin_case("pick units of %d bytes", unit);
  picks table = random_picks(slots, latest, 1, lanes);
  char *row = guarded_bytes(((size_t)latest + window) * unit);
  size_t size = table.output_count * (size_t)unit;
  char *out = guarded_bytes(size), *expected = guarded_bytes(size + (size_t)(slots * unit));
  for (int i = 0; i < (int)table.block_count * slots; i++) {
    pick_block block = table.blocks[i / slots];
    int index = random_int(0, window - 1);
    if (unit == 1)
      ((int16_t *)table.vectors)[i] = (int16_t)index;
    else
      ((int32_t *)table.vectors)[i] = index;
    memcpy(&expected[(block.to + i % slots) * unit], &row[(block.from + index) * unit],
           (size_t)unit);
  }
  (unit == 1 ? isa->gather->pick_bytes : isa->gather->pick_words)(&table, row, out);
  expect_bytes(out, expected, size);
  if (unit == 1)
    return;
  char *first = guarded_bytes(size), *second = guarded_bytes(size);
  isa->gather->pick_words_twice(&table, row, first, second);
  expect_bytes(first, expected, size);
  expect_bytes(second, expected, size);
}

void check_gather(const cpu_isa *isa) {
  for (int i = 0; i < 4; i++)
    check_copy(isa->gather, i % 2);
  for (int i = 0; i < 4; i++)
    check_pad(isa->gather);
  check_rows(isa->gather, 1);
  check_rows(isa->gather, sizeof(int32_t));
  check_pick(isa, 1);
  check_pick(isa, sizeof(int32_t));
}

void bench_gather(const cpu_isa *isa) {
  enum { BYTES = 12288 };
  char *from = guarded_bytes(BYTES), *to = guarded_bytes(BYTES);
  for (int size = 3; size <= BYTES; size *= 8)
    BENCH (BYTES, "copy items of %d bytes", size)
      isa->gather->copy((strided){to, size}, (strided){from, size}, (size_t)(BYTES / size),
                        (size_t)size);
}
