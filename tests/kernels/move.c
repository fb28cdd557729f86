/* Strided copies against a plain loop. */
#include "backends/cpu/kernels/move.h"

#include <stdlib.h>
#include <string.h>

#include "harness.h"

typedef struct {
  plane plane;
  char *start;
  size_t bytes;
} buffer;

/* Exactly the bytes that the steps, in elements, reach. */
static buffer make_buffer(int rows, int columns, int row_step, int column_step, int size) {
  int down = (rows - 1) * row_step, across = (columns - 1) * column_step;
  buffer b = {.bytes = (size_t)((abs(down) + abs(across) + 1) * size)};
  b.start = guarded_bytes(b.bytes);
  ptrdiff_t first = (down < 0 ? -down : 0) + (across < 0 ? -across : 0), unit = size;
  b.plane = (plane){b.start + first * unit, row_step * unit, column_step * unit};
  return b;
}

static void check_copy(const cpu_isa *isa, int rows, int columns, int row_step, int column_step,
                       int size) {
  int spread = random_int(0, 7) ? 1 : 2, gap = random_int(0, 3) ? 0 : 3;
  begin_case("%d x %d of %d bytes, steps %d and %d", rows, columns, size, row_step, column_step);
  buffer from = make_buffer(rows, columns, row_step, column_step, size);
  buffer to = make_buffer(rows, columns, columns * spread + gap, spread, size);
  char *expected = guarded_copy(to.start, to.bytes);
  for (ptrdiff_t row = 0; row < rows; row++)
    for (ptrdiff_t column = 0; column < columns; column++)
      memcpy(expected + row * to.plane.row_step + column * to.plane.column_step,
             from.plane.data + row * from.plane.row_step + column * from.plane.column_step,
             (size_t)size);
  isa->move->copy(&to.plane, &from.plane, (size_t)rows, (size_t)columns, (size_t)size);
  expect_bytes(to.start, expected, to.bytes);
}

void check_move(const cpu_isa *isa) {
  for (int size = 1; size <= 8; size *= 2) {
    int rows = random_int(1, 40), columns = random_int(1, 70);
    check_copy(isa, 2, random_int(1, 3000), 3000, 1, size);
    for (int step = -1; step <= 3; step++)
      check_copy(isa, rows, columns, random_int(-80, 80), step, size);
    check_copy(isa, rows, 3 * columns, 1, rows + random_int(0, 2), size);
    for (int few = 1; few <= 9; few++) {
      check_copy(isa, few, columns, 1, few, size);
      check_copy(isa, columns, few, 1, 0, size);
      check_copy(isa, columns, few, 1, columns + 1, size);
    }
  }
}

static void bench_transpose(const cpu_isa *isa, int rows, int columns) {
  buffer from = make_buffer(rows, columns, 1, rows, 4),
         to = make_buffer(rows, columns, columns, 1, 4);
  BENCH (rows *columns, "transpose to %d x %d floats", rows, columns)
    isa->move->copy(&to.plane, &from.plane, (size_t)rows, (size_t)columns, 4);
}

void bench_move(const cpu_isa *isa) {
  static const int widths[] = {2, 3, 6, 8, 21, 64};
  for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
    bench_transpose(isa, 800, widths[i]);
    bench_transpose(isa, widths[i], 800);
  }
}
