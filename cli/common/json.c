/* Writes JSON. It uses no library, since `pip install` must build it with a C compiler alone. */
#include "common/json.h"

#include "common/tensor.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>

static int depth;
static bool needs_comma;
static FILE *destination;

static FILE *stream(void) { return destination ? destination : stdout; }

void json_send_to(FILE *file) { destination = file; }

static void write_string(const char *text) {
  fputc('"', stream());
  while (*text) {
    const char *start = text;
    wint_t character = next_character(&text);
    if (character == WEOF)
      fputs("\\ufffd", stream());
    else if (character < ' ' || (character >= 0x7F && character < 0xA0))
      fprintf(stream(), "\\u%04x", character);
    else if (character == '"' || character == '\\')
      fprintf(stream(), "\\%c", *start);
    else
      fwrite(start, 1, text - start, stream());
  }
  fputc('"', stream());
}

static void begin_value(const char *key) {
  if (needs_comma)
    fputs(", ", stream());
  needs_comma = true;
  if (key) {
    write_string(key);
    fputs(": ", stream());
  }
}

void json_open(const char *key, char bracket) {
  begin_value(key);
  fputc(bracket, stream());
  needs_comma = false;
  depth++;
}

void json_close(char bracket) {
  fputc(bracket, stream());
  needs_comma = --depth > 0;
  if (depth == 0)
    fputc('\n', stream());
}

void json_string(const char *key, const char *text) {
  begin_value(key);
  if (text)
    write_string(text);
  else
    fputs("null", stream());
}

void json_number(const char *key, double number) {
  begin_value(key);
  if (!isfinite(number))
    fputs("null", stream());
  else
    fprintf(stream(), number == (float)number && number != rint(number) ? "%.9g" : "%.17g", number);
}

void json_milliseconds(const char *key, double seconds) {
  json_number(key, (float)(seconds * 1e3));
}

void json_element(const char *key, const linnet_tensor *tensor, int64_t index) {
  double real = linnet_tensor_get(tensor, index);
  linnet_dtype dtype = tensor->info.dtype;
  /* From 2^53 on, a double cannot hold every integer. */
  if (fabs(real) < 0x1p53 || (dtype != LINNET_INT64 && dtype != LINNET_UINT64)) {
    json_number(key, real);
    return;
  }
  begin_value(key);
  if (dtype == LINNET_INT64)
    fprintf(stream(), "%" PRId64, ((const int64_t *)tensor->data)[index]);
  else
    fprintf(stream(), "%" PRIu64, ((const uint64_t *)tensor->data)[index]);
}

static void write_quantization(const linnet_quantization *quantization) {
  json_open("quantization", '{');
  if (quantization->count) {
    json_number("axis", quantization->axis);
  } else {
    json_number("scale", quantization->scale);
    json_number("zero_point", quantization->zero_point);
  }
  json_close('}');
}

void json_tensor_members(const char *name, const linnet_tensor_info *info) {
  json_string("name", name);
  json_string("dtype", linnet_dtype_name(info->dtype));
  if (info->rank == LINNET_DYNAMIC) {
    json_string("shape", NULL);
  } else {
    json_open("shape", '[');
    for (int axis = 0; axis < info->rank; axis++)
      json_number(NULL, info->dims[axis] == LINNET_DYNAMIC ? NAN : (double)info->dims[axis]);
    json_close(']');
  }
  if (is_quantized(info))
    write_quantization(&info->quantization);
}
