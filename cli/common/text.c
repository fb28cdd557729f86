/* Text for people: safe names, shapes, amounts and aligned tables. */
#include "common/text.h"

#include <inttypes.h>
#include <string.h>
#include <wctype.h>

wint_t next_character(const char **text) {
  wchar_t character;
  mbstate_t state = {0};
  size_t length = mbrtowc(&character, *text, strnlen(*text, 4), &state);
  bool valid = length <= 4 && character <= 0x10FFFF;
  *text += valid ? length : 1;
  return valid ? (wint_t)character : WEOF;
}

void make_printable(char *text, const char *kept) {
  for (const char *next = text; *text; text += next - text)
    if (!iswprint(next_character(&next)) && !strchr(kept, *text))
      memset(text, '?', next - text);
}

const char *printable(const char *text) {
  char *copy = format("%s", text ? text : "");
  make_printable(copy, "");
  return copy;
}

const char *type_text(const linnet_tensor_info *info) {
  const char *dims = info->rank == LINNET_DYNAMIC ? "..." : "";
  for (int axis = 0; axis < info->rank; axis++) {
    int64_t size = info->dims[axis];
    const char *text = size == LINNET_DYNAMIC ? "?" : format("%" PRId64, size);
    dims = format("%s%s%s", dims, axis ? ", " : "", text);
  }
  return format("%s [%s]", linnet_dtype_name(info->dtype), dims);
}

const char *quantization_text(const linnet_quantization *quantization) {
  if (quantization->count)
    return format("a scale for each index of axis %d", quantization->axis);
  if (quantization->scale != 0)
    return format("scale %g, zero point %d", quantization->scale, quantization->zero_point);
  return "";
}

const char *seconds_text(double seconds) {
  if (seconds < 999.5e-6)
    return format("%.3g us", seconds * 1e6);
  return seconds < 0.9995 ? format("%.3g ms", seconds * 1e3) : format("%.2f s", seconds);
}

const char *bytes_text(double bytes) {
  return bytes < 1 << 20 ? format("%.1f KiB", bytes / 1024) : format("%.1f MiB", bytes / (1 << 20));
}

/* Takes the first cell off a row, and returns its width on the terminal. */
static int next_cell(const char **row) {
  int width = 0;
  while (**row && **row != '\t')
    width += wcwidth(next_character(row));
  *row += **row == '\t';
  return width;
}

void print_table(const word_list *rows, const char *alignment) {
  int *widths = allocate(strlen(alignment), sizeof *widths);
  for (int row = 0; row < rows->count; row++) {
    const char *rest = rows->words[row];
    for (int column = 0; alignment[column]; column++) {
      int width = next_cell(&rest);
      widths[column] = width > widths[column] ? width : widths[column];
    }
  }
  for (int row = 0; row < rows->count; row++) {
    const char *rest = rows->words[row];
    int owed = 0; /* spaces are held back, so that no line ends in them */
    for (int column = 0; alignment[column] && *rest; column++) {
      const char *cell = rest;
      int slack = widths[column] - next_cell(&rest);
      int before = alignment[column] == 'r' ? slack : 0;
      printf("%*s%.*s", 2 + owed + before, "", (int)strcspn(cell, "\t"), cell);
      owed = slack - before;
    }
    putchar('\n');
  }
}
