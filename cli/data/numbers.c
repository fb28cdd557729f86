/* Tensors written as text: numbers with white space, commas or semicolons between them. */
#include "data/numbers.h"

#include "command.h"
#include "common/tensor.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Brackets and backticks are passed over, for nested lists and for Markdown's fences. */
#define BLANKS " \t\f\v[]`"
#define SEPARATORS BLANKS ",;"

/* A long double holds every 64-bit integer. */
typedef struct number_list {
  int64_t count;
  long double *values;
} number_list;

/* Takes a word, which may be in quotes, off the front of a line. False if it is no number. */
static bool next_number(const char **rest, long double *value) {
  bool is_quoted = **rest == '"';
  const char *start = *rest + is_quoted;
  const char *stop = start + strcspn(start, is_quoted ? "\"" : SEPARATORS);
  char *end;
  double number = strtod(start, &end); /* which is much the quicker */
  *value = fabs(number) < 0x1p53 ? number : strtold(start, &end);
  *rest = stop + (is_quoted && *stop);
  return end == stop && end > start;
}

/* Without the space, a spreadsheet's #N/A would hide the rest of its line. */
static bool is_line_end(const char *rest) {
  return !*rest || (*rest == '#' && strchr(BLANKS, rest[1]));
}

static bool has_number(const char *line) {
  long double value;
  while (!is_line_end(line += strspn(line, SEPARATORS)))
    if (next_number(&line, &value))
      return true;
  return false;
}

/* Passes over what lies between two numbers, and returns how many commas and semicolons it has. */
static int skip_gap(const char **rest, bool *is_bare_comma) {
  size_t length = strspn(*rest, SEPARATORS);
  int marks = 0;
  for (size_t i = 0; i < length; i++)
    marks += (*rest)[i] == ',' || (*rest)[i] == ';';
  *is_bare_comma = length == 1 && **rest == ',';
  *rest += length;
  return marks;
}

static void read_line(const char *path, int number, const char *rest, number_list *list) {
  bool has_bare_comma = false, has_other_gap = false;
  for (bool is_first = true;; is_first = false) {
    const char *gap = rest;
    bool is_bare_comma;
    int marks = skip_gap(&rest, &is_bare_comma);
    if (is_line_end(rest))
      return;
    bool is_empty_tab_cell = !is_first && strncmp(gap, "\t\t", 2) == 0;
    if (marks > !is_first || is_empty_tab_cell)
      fail("%s, line %d: a number is missing before '%.20s'", path, number, rest);
    has_bare_comma |= is_bare_comma;
    has_other_gap |= !is_first && !memchr(gap, ',', rest - gap);
    if (has_bare_comma && has_other_gap)
      fail("%s, line %d: commas are mixed with other separators at '%.20s'; write decimals with a "
           "point, and thousands with no mark",
           path, number, gap);
    const char *word = rest;
    list->values = grow(list->values, list->count, sizeof *list->values);
    if (!next_number(&rest, &list->values[list->count++]))
      fail("%s, line %d: '%.*s' is not a number such as -1.5e3", path, number,
           (int)fmin(rest - word, 40), word);
  }
}

/* Headings come before the first number, and have none themselves. */
static number_list read_lines(const content *file) {
  word_list lines = lines_of(file);
  number_list list = {0};
  for (int i = 0; i < lines.count; i++)
    if (list.count || has_number(lines.words[i]))
      read_line(file->path, i + 1, lines.words[i], &list);
  return list;
}

static linnet_tensor_info shape_for(const char *path, const linnet_tensor_info *wanted,
                                    int64_t count) {
  linnet_tensor_info info = *wanted;
  int open_axis = 0, open_count = 0;
  for (int axis = 0; axis < info.rank; axis++) {
    if (info.dims[axis] == LINNET_DYNAMIC) {
      open_axis = axis;
      open_count++;
      info.dims[axis] = 1;
    }
  }
  if (open_count > 1 || info.rank == LINNET_DYNAMIC)
    fail_usage("%s does not tell the shape of %s; add --shape", path, type_text(wanted));
  if (open_count && count && element_count(&info) > 0)
    info.dims[open_axis] = count / element_count(&info);
  if (element_count(&info) != count)
    fail("%s has %" PRId64 " numbers, which do not make %s", path, count, type_text(wanted));
  return info;
}

static void store_number(const linnet_tensor *tensor, int64_t index, long double value) {
  if (tensor->info.dtype == LINNET_INT64 && value >= INT64_MIN && value <= INT64_MAX)
    ((int64_t *)tensor->data)[index] = value;
  else if (tensor->info.dtype == LINNET_UINT64 && value >= 0 && value <= UINT64_MAX)
    ((uint64_t *)tensor->data)[index] = value;
  else
    linnet_tensor_set(tensor, index, value);
}

/* Stores the numbers, and returns the first that comes back further off than `slack`, or NULL. */
static const long double *store_numbers(const linnet_tensor *tensor, const number_list *list,
                                        double slack) {
  const long double *misfit = NULL;
  for (int64_t i = 0; i < list->count; i++) {
    store_number(tensor, i, list->values[i]);
    if (!misfit && !(fabs(linnet_tensor_get(tensor, i) - (double)list->values[i]) <= slack))
      misfit = &list->values[i];
  }
  return misfit;
}

linnet_tensor numbers_read(const content *file, const linnet_tensor_info *wanted, int meaning) {
  number_list list = read_lines(file);
  linnet_tensor_info info = shape_for(file->path, wanted, list.count);
  linnet_tensor real = new_tensor(&info);
  bool is_plainly_real = !store_numbers(&real, &list, 2 * info.quantization.scale);
  if (is_floating(info.dtype) || (is_quantized(&info) && meaning == NUMBERS_REAL))
    return real;

  linnet_tensor stored = new_tensor(&info);
  stored.info.quantization = (linnet_quantization){0};
  const long double *misfit = store_numbers(&stored, &list, 0);
  stored.info = info;
  if (is_quantized(&info) && !meaning) {
    if (is_plainly_real && (misfit || !memcmp(real.data, stored.data, linnet_tensor_bytes(&info))))
      return real;
    if (is_plainly_real || misfit)
      fail("%s could hold real values or stored %s; say which with --numbers real or stored",
           file->path, linnet_dtype_name(info.dtype));
  }
  if (misfit)
    fail("%s has the number %Lg, which %s cannot hold", file->path, *misfit,
         linnet_dtype_name(info.dtype));
  return stored;
}
