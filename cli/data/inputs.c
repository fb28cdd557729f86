/* Makes a model's inputs from files and from noise. */
#include "common/tensor.h"
#include "common/text.h"
#include "data/images.h"
#include "data/npy.h"
#include "data/numbers.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What follows "NAME=" in a word, or NULL. Names and paths may both hold '=' themselves. */
static const char *after_name(const char *word, const char *name) {
  size_t length = name ? strlen(name) : 0;
  return length && strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1
                                                                           : NULL;
}

/* Gives a word of the form NAME=VALUE to the port of that name. */
static bool assign_by_name(const linnet_signature *signature, const char *word,
                           const char **values) {
  for (int i = 0; i < signature->input_count; i++) {
    const linnet_port *port = &signature->inputs[i];
    const char *value = after_name(word, port->name);
    value = value ? value : after_name(word, port->alias);
    if (value && values[i])
      fail_usage("the input '%s' is given twice", port->name);
    if (value) {
      values[i] = value;
      return true;
    }
  }
  return false;
}

const char *port_names(const linnet_port *ports, int count) {
  word_list names = {0};
  for (int i = 0; i < count; i++)
    append_word(&names, format("'%s'", printable(ports[i].name)));
  return count ? join_words(&names, ", ") : "none";
}

/* Words without a name go to the ports that are left, in order. */
static void assign(const linnet_signature *signature, const word_list *list, const char **values) {
  bool *named = allocate(list->count, sizeof *named);
  for (int i = 0; i < list->count; i++)
    named[i] = assign_by_name(signature, list->words[i], values);
  for (int i = 0, port = 0; i < list->count; i++) {
    const char *word = list->words[i];
    if (named[i])
      continue;
    while (port < signature->input_count && values[port])
      port++;
    if (port == signature->input_count || (strchr(word, '=') && access(word, F_OK) != 0))
      fail_usage("'%s' matches no input; the model's inputs are %s", word,
                 port_names(signature->inputs, signature->input_count));
    values[port] = word;
  }
}

void assign_inputs(job *j) {
  assign(j->signature, &j->options->inputs, j->paths);
  assign(j->signature, &j->options->shapes, j->shapes);
  for (int i = 0; i < j->signature->input_count; i++) {
    const linnet_port *port = &j->signature->inputs[i];
    if (!j->paths[i] && !j->options->random)
      fail_usage("the input '%s', %s, needs -i FILE or --random", port->name,
                 type_text(&port->info));
  }
}

static void parse_shape(const char *text, linnet_tensor_info *info) {
  char *rest = (char *)text + strspn(text, " ");
  for (info->rank = 0; info->rank < LINNET_MAX_RANK && isdigit((unsigned char)*rest);) {
    info->dims[info->rank++] = strtoll(rest, &rest, 10);
    rest += *rest == 'x' || *rest == ',';
    rest += strspn(rest, " ");
  }
  if (*rest)
    fail_usage("'%s' is not a shape such as 1x3x224x224", text);
}

/* The port's type, with the shape that the user chose for it, if any. */
static linnet_tensor_info wanted_type(const linnet_port *port, const char *shape) {
  linnet_tensor_info info = port->info;
  if (shape)
    parse_shape(shape, &info);
  return info;
}

static linnet_tensor random_input(const linnet_port *port, linnet_tensor_info info, int seed) {
  if (info.rank == LINNET_DYNAMIC)
    fail_usage("the model gives no shape for '%s'; add --shape %s=AxB", port->name, port->name);
  for (int axis = 0; axis < info.rank; axis++)
    if (info.dims[axis] == LINNET_DYNAMIC)
      info.dims[axis] = port->default_dims[axis];
  return random_tensor(&info, seed);
}

static bool has_same_values(const linnet_tensor *a, const linnet_tensor *b) {
  for (int64_t i = 0, count = element_count(&a->info); i < count; i++)
    if (linnet_tensor_get(a, i) != linnet_tensor_get(b, i) ||
        fabs(linnet_tensor_get(a, i)) >= 0x1p53)
      return false;
  return true;
}

/* Floats are real values, which are rounded or quantized to suit the port. Integers are stored
   values, which may move to another integer type that holds them all, unless that is quantized. */
static linnet_tensor converted(const linnet_tensor *tensor, const linnet_tensor_info *wanted) {
  bool takes_reals = is_floating(wanted->dtype) || wanted->quantization.scale != 0;
  if (tensor->info.dtype == wanted->dtype || is_floating(tensor->info.dtype) != takes_reals)
    return *tensor;
  linnet_tensor result = convert_tensor(tensor, wanted->dtype, wanted->quantization);
  return takes_reals || has_same_values(tensor, &result) ? result : *tensor;
}

/* One sample may come without the axis of the batch. */
static linnet_tensor array_input(const content *file, const linnet_tensor_info *wanted) {
  linnet_tensor tensor = npy_read(file);
  int64_t *dims = tensor.info.dims;
  if (tensor.info.rank + 1 == wanted->rank && wanted->dims[0] <= 1) {
    memmove(dims + 1, dims, tensor.info.rank++ * sizeof *dims);
    dims[0] = 1;
  }
  return converted(&tensor, wanted);
}

linnet_tensor make_input(job *j, int input, const char *path) {
  const linnet_port *port = &j->signature->inputs[input];
  linnet_tensor_info wanted = wanted_type(port, j->shapes[input]);
  if (!path)
    return random_input(port, wanted, input);
  content file = read_file(path);
  if (is_picture(&file))
    return picture_input(j, port, &wanted, &file);
  if (is_npy(&file)) {
    linnet_tensor tensor = array_input(&file, &wanted);
    wanted.dtype = tensor.info.dtype;
    if (j->shapes[input] && strcmp(type_text(&wanted), type_text(&tensor.info)) != 0)
      fail("%s holds %s, not the shape %s", path, type_text(&tensor.info), j->shapes[input]);
    return tensor;
  }
  if (!is_text(&file))
    fail("%s is none of JPEG, PNG, PPM, .npy and UTF-8 text; save it as one of those", path);
  return numbers_read(&file, &wanted, j->options->numbers);
}
