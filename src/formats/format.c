/* Chooses the reader by content, and explains bytes that no reader takes. */
#include "formats/format.h"

#include <string.h>
#include <strings.h>

/* Those with a magic number come first: ONNX has none, and is told by its first fields. */
static const format *const formats[] = {&format_linnet, &format_tflite, &format_armnn,
                                        &format_onnx};

typedef struct foreign_file {
  const char *magic;
  const char *description;
} foreign_file;

#define EXPORT_IT "; export the model as .tflite or .onnx"

static const foreign_file foreign_files[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"/annex/objects/", "a git-annex pointer; fetch the real file with `git annex get`"},
    {"PK\x03\x04", "a zip archive; unpack it, or if PyTorch or Keras wrote it, export the model as "
                   ".tflite or .onnx"},
    {"\x1f\x8b", "a gzip archive; unpack it first"},
    {"\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"},
    {"\xfd\x37zXZ", "an xz archive; unpack it first"},
    {"BZh", "a bzip2 archive; unpack it first"},
    {"\x89HDF", "an HDF5 file, as Keras writes" EXPORT_IT},
    {"GGUF", "a GGUF file" EXPORT_IT},
    {"\x80\x02", "a Python pickle, as PyTorch writes" EXPORT_IT},
    {"\x80\x04\x95", "a Python pickle" EXPORT_IT},
    {"7767517", "an ncnn parameter file" EXPORT_IT},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
};

static bool holds_at(const model_source *source, size_t offset, const char *magic) {
  size_t length = strlen(magic);
  return source->size >= offset + length && memcmp(source->bytes + offset, magic, length) == 0;
}

static bool is_space(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/* NULL unless the first bytes are text. */
static const char *describe_text(const model_source *source) {
  enum { SAMPLE = 256 };
  size_t size = source->size < SAMPLE ? source->size : SAMPLE;
  for (size_t i = 0; i < size; i++)
    if (source->bytes[i] < ' ' && !is_space(source->bytes[i]))
      return NULL;
  size_t start = holds_at(source, 0, "\xef\xbb\xbf") ? 3 : 0; /* a byte order mark */
  while (start < size && is_space(source->bytes[start]))
    start++;
  if (holds_at(source, start, "<?xml"))
    return "XML, such as a server's error page or an OpenVINO network";
  if (holds_at(source, start, "<"))
    return "an HTML page; download the raw file, not the page that shows it";
  if (holds_at(source, start, "{") || holds_at(source, start, "["))
    return "JSON, such as a model's configuration or a server's error message";
  return start < size && source->bytes[start] < 0x80 ? "text" : NULL;
}

/* NULL if the bytes are nothing that we know. */
static const char *describe_foreign(const model_source *source) {
  for (int i = 0; i < COUNT_OF(foreign_files); i++)
    if (holds_at(source, 0, foreign_files[i].magic))
      return foreign_files[i].description;
  if (holds_at(source, 4, "ORTM"))
    return "in ONNX Runtime's own format; use the .onnx file that it was made from";
  if (holds_at(source, 8, "{\"") && source->bytes[7] == 0)
    return "a safetensors file, which holds weights but no graph" EXPORT_IT;
  if (holds_at(source, 257, "ustar"))
    return "a tar archive; unpack it first";
  return describe_text(source);
}

static linnet_status explain(const model_source *source, linnet_error *err) {
  enum { SMALLEST_MODEL = 16 };
  if (source->size == 0)
    return error_set(err, LINNET_ERROR_MODEL, "%s is empty", source->label);
  const char *description = describe_foreign(source);
  if (description)
    return error_set(err, LINNET_ERROR_MODEL, "%s is not a model: it is %s", source->label,
                     description);
  if (source->size < SMALLEST_MODEL)
    return error_set(err, LINNET_ERROR_MODEL, "%s is cut short: it holds only %zu bytes",
                     source->label, source->size);
  return error_set(err, LINNET_ERROR_MODEL,
                   "%s is not a model in a format that Linnet reads, or its start is damaged",
                   source->label);
}

linnet_status network_read(const model_source *source, network *net, linnet_error *err) {
  for (int i = 0; i < COUNT_OF(formats); i++) {
    if (!formats[i]->recognises(source->bytes, source->size))
      continue;
    net->info.format = formats[i]->name;
    linnet_status status = formats[i]->read(source, net, err);
    /* The reader goes first, since a model may hold another file's magic number by chance. */
    if (status != LINNET_ERROR_MODEL || !describe_foreign(source))
      return status;
    break;
  }
  return explain(source, err);
}

linnet_status format_for_writing(const char *name, const format **found, linnet_error *err) {
  phrase writable;
  text choices = text_over(writable.chars, sizeof writable.chars);
  for (int i = 0; i < COUNT_OF(formats); i++) {
    if (!formats[i]->write)
      continue;
    *found = formats[i];
    if (strcasecmp(formats[i]->name, name) == 0)
      return LINNET_OK;
    text_add(&choices, "%s%s", choices.length ? " or " : "", formats[i]->name);
  }
  return error_set(err, LINNET_ERROR_ARGUMENT,
                   "Linnet writes no format %s; give %s as the extension or as the format",
                   quoted(name).chars, writable.chars);
}

tensor_info port_info(const tensor_info *declared, const linnet_model_options *options) {
  tensor_info info = *declared;
  if (options && options->dynamic_inputs)
    for (int axis = 0; axis < info.rank; axis++)
      info.dims[axis] = LINNET_DYNAMIC;
  return info;
}

linnet_port port_make(const char *name, int32_t id, const tensor_info *info,
                      const tensor_info *declared) {
  linnet_port port = {.name = name, .id = id, .info = *info};
  for (int axis = 0; axis < info->rank; axis++) {
    int64_t size = info->dims[axis];
    if (size == LINNET_DYNAMIC && declared && declared->rank == info->rank)
      size = declared->dims[axis];
    port.default_dims[axis] = size == LINNET_DYNAMIC ? 1 : size;
  }
  return port;
}

int extra_output_count(const linnet_model_options *options) {
  int count = 0;
  while (options && options->extra_outputs && options->extra_outputs[count])
    count++;
  return count;
}
