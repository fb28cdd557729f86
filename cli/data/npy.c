/* NumPy's .npy files: a magic string, a version, a header's length, a Python dict, the elements. */
#include "data/npy.h"

#include "common/tensor.h"
#include "common/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, LENGTH_OFFSET = MAGIC_SIZE + 2, HEADER_ALIGNMENT = 64 };

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

static const char *const type_codes[LINNET_DTYPE_COUNT] = {
    [LINNET_FLOAT16] = "f2", [LINNET_FLOAT32] = "f4", [LINNET_FLOAT64] = "f8",
    [LINNET_INT8] = "i1",    [LINNET_INT16] = "i2",   [LINNET_INT32] = "i4",
    [LINNET_INT64] = "i8",   [LINNET_UINT8] = "u1",   [LINNET_UINT16] = "u2",
    [LINNET_UINT32] = "u4",  [LINNET_UINT64] = "u8",  [LINNET_BOOL] = "b1",
};

typedef struct layout {
  linnet_tensor_info info;
  bool swapped, column_major;
} layout;

/* The text of a key's value in the header's dict, to the end of the header. */
static const char *find_value(const char *path, const char *header, const char *key) {
  const char *found = strstr(header, key);
  if (!found)
    fail("%s has a damaged header, with no '%s'", path, key);
  found += strlen(key);
  return found + strspn(found, "'\": ");
}

static void parse_type(const char *path, const char *text, layout *result) {
  for (int dtype = 0; *text && dtype < LINNET_DTYPE_COUNT; dtype++) {
    const char *code = type_codes[dtype];
    if (code && strncmp(text + 1, code, 2) == 0 && !isdigit((unsigned char)text[3])) {
      result->info.dtype = dtype;
      result->swapped = strchr("<>", *text) && *text != native_order;
      return;
    }
  }
  fail("%s holds elements of type %.*s; save floats, integers or bools", path,
       (int)strcspn(text, "'\"\n"), text);
}

static void parse_shape(const char *path, const char *text, linnet_tensor_info *info) {
  char *rest = (char *)text + (*text == '(');
  while (isdigit((unsigned char)*rest)) {
    if (info->rank == LINNET_MAX_RANK)
      fail("%s has more than %d axes", path, LINNET_MAX_RANK);
    info->dims[info->rank++] = strtoll(rest, &rest, 10);
    rest += strspn(rest, "L, ");
  }
  if (*text != '(' || *rest != ')')
    fail("%s has a damaged header, with a bad shape", path);
}

/* Where, in a column-major array, the element with this row-major index lies. */
static int64_t column_major_index(const linnet_tensor_info *info, int64_t index) {
  int64_t result = 0;
  for (int axis = info->rank - 1; axis >= 0; axis--) {
    result = result * info->dims[axis] + index % info->dims[axis];
    index /= info->dims[axis];
  }
  return result;
}

static linnet_tensor copy_elements(const layout *source, const char *elements) {
  linnet_tensor tensor = new_tensor(&source->info);
  char *next = tensor.data;
  int64_t size = linnet_dtype_size(tensor.info.dtype);
  for (int64_t i = 0, count = element_count(&tensor.info); i < count; i++) {
    int64_t index = source->column_major ? column_major_index(&tensor.info, i) : i;
    for (int64_t byte = 0; byte < size; byte++)
      *next++ = elements[index * size + (source->swapped ? size - 1 - byte : byte)];
  }
  return tensor;
}

bool is_npy(const content *file) { return starts_with(file, magic); }

linnet_tensor npy_read(const content *file) {
  const char *path = file->path, *bytes = file->bytes;
  size_t size = file->size;
  if (size < LENGTH_OFFSET + 4)
    fail("%s is cut short within its header", path);
  size_t length_size = bytes[MAGIC_SIZE] == 1 ? 2 : 4, length = 0;
  for (size_t i = 0; i < length_size; i++)
    length |= (size_t)(unsigned char)bytes[LENGTH_OFFSET + i] << 8 * i;
  size_t start = LENGTH_OFFSET + length_size;
  if (length > size - start)
    fail("%s is cut short within its header", path);

  const char *header = memcpy(allocate(length + 1, 1), bytes + start, length);
  layout source = {.column_major = *find_value(path, header, "fortran_order") == 'T'};
  parse_type(path, find_value(path, header, "descr"), &source);
  parse_shape(path, find_value(path, header, "shape"), &source.info);
  start += length;
  if ((uint64_t)linnet_tensor_bytes(&source.info) > size - start)
    fail("%s is cut short: %zu bytes cannot hold %s", path, size - start, type_text(&source.info));
  if (source.swapped || source.column_major || start % linnet_dtype_size(source.info.dtype) != 0)
    return copy_elements(&source, bytes + start);
  return (linnet_tensor){source.info, file->bytes + start};
}

void npy_write(const char *path, const linnet_tensor *tensor) {
  linnet_tensor written = *tensor;
  if (!type_codes[written.info.dtype]) {
    written.info.quantization = (linnet_quantization){0};
    written = convert_tensor(&written, LINNET_FLOAT32, written.info.quantization);
  }
  const char *shape = "";
  for (int axis = 0; axis < written.info.rank; axis++)
    shape = format("%s%" PRId64 ",", shape, written.info.dims[axis]);
  const char *dict = format("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s)}",
                            native_order, type_codes[written.info.dtype], shape);
  /* Spaces and a newline pad the header, so that the elements are aligned. */
  int start = LENGTH_OFFSET + 2;
  int length = ((start + (int)strlen(dict)) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - start;

  FILE *file = create_file(path);
  fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xFF, length >> 8, length - 1, dict);
  if (written.data)
    fwrite(written.data, 1, linnet_tensor_bytes(&written.info), file);
  finish_file(file, path);
}
