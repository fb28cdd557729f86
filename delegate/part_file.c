/* Writes a part as a TFLite file in memory, and loads that. */
#include <stdlib.h>

#include "flat_writer.h"
#include "parameters.h"
#include "part.h"
#include "types.h"

/* The field numbers of the file's tables, which the format fixes for ever. The reader's are not
   public, and the delegate builds against an installed library. */
enum { MODEL_CODES = 1, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4, MODEL_FIELDS };
enum { CODE_CUSTOM_NAME = 1, CODE_BUILTIN = 3, CODE_FIELDS };
enum { GRAPH_TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_NODES, GRAPH_FIELDS };
enum { NODE_CODE, NODE_INPUTS, NODE_OUTPUTS, NODE_OPTIONS = 4, NODE_CUSTOM_OPTIONS, NODE_FIELDS };
enum {
  TENSOR_SHAPE,
  TENSOR_TYPE,
  TENSOR_BUFFER,
  TENSOR_NAME,
  TENSOR_QUANTIZATION,
  TENSOR_IS_VARIABLE,
  TENSOR_SPARSITY,
  TENSOR_FIELDS,
};
enum { AFFINE_SCALES = 2, AFFINE_ZERO_POINTS, AFFINE_AXIS = 6, AFFINE_FIELDS };
enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS, SPARSITY_FIELDS };
enum { LEVEL_IS_SPARSE, LEVEL_DENSE_SIZE, LEVEL_SEGMENTS, LEVEL_INDICES = 4, LEVEL_FIELDS = 6 };

enum { MAIN_SUBGRAPH, INITIALIZER_SUBGRAPH };

/* Each node has its own entry in the file's list of codes, and each tensor its own buffer. */
typedef struct part_file {
  flat_writer writer;
  flat_slots codes, buffers;
  int code_count, buffer_count;
} part_file;

/* The tensors that a part uses, which the file numbers anew. */
typedef struct numbering {
  litert_integers *used;
  int *numbers; /* by LiteRT's index: one more than the place in `used`, or 0 */
} numbering;

/* Tensors */

static void write_integers(flat_writer *w, flat_slots table, int field,
                           const litert_integers *list) {
  if (list)
    flat_vector(w, flat_at(w, table, field), list->items, (size_t)list->count, sizeof(int));
}

static void write_affine(flat_writer *w, flat_slot slot, const litert_affine *affine) {
  flat_slots table = flat_table(w, slot, AFFINE_FIELDS);
  flat_number(w, flat_at(w, table, AFFINE_AXIS), affine->axis);
  flat_vector(w, flat_at(w, table, AFFINE_SCALES), affine->scales->items,
              (size_t)affine->scales->count, sizeof(float));
  flat_slot zero_points = flat_at(w, table, AFFINE_ZERO_POINTS);
  flat_vector(w, zero_points, NULL, 0, sizeof(int64_t));
  for (int i = 0; affine->zero_points && i < affine->zero_points->count; i++)
    flat_append(w, zero_points, &(int64_t){affine->zero_points->items[i]}, sizeof(int64_t));
}

/* A union: a tag for the width of the indices, and then a table that holds them. */
static void write_sparse_indices(flat_writer *w, flat_slots level, int field,
                                 const litert_integers *list) {
  enum { INT32_TAG = 1 };
  flat_number(w, flat_at(w, level, field), INT32_TAG);
  write_integers(w, flat_table(w, flat_at(w, level, field + 1), 1), 0, list);
}

static void write_sparsity(flat_writer *w, flat_slot slot, const litert_sparsity *sparsity) {
  flat_slots table = flat_table(w, slot, SPARSITY_FIELDS);
  write_integers(w, table, SPARSITY_ORDER, sparsity->order);
  write_integers(w, table, SPARSITY_BLOCKED_AXES, sparsity->blocked_axes);
  flat_slots levels = flat_tables(w, flat_at(w, table, SPARSITY_LEVELS), sparsity->level_count);
  for (int i = 0; i < sparsity->level_count; i++) {
    const litert_sparse_level *given = &sparsity->levels[i];
    flat_slots level = flat_table(w, flat_at(w, levels, i), LEVEL_FIELDS);
    flat_number(w, flat_at(w, level, LEVEL_IS_SPARSE), given->is_sparse);
    if (given->is_sparse) {
      write_sparse_indices(w, level, LEVEL_SEGMENTS, given->segments);
      write_sparse_indices(w, level, LEVEL_INDICES, given->indices);
    } else {
      flat_number(w, flat_at(w, level, LEVEL_DENSE_SIZE), given->dense_size);
    }
  }
}

static void write_tensor(part_file *file, flat_slot slot, const litert_tensor *tensor) {
  flat_writer *w = &file->writer;
  flat_slots table = flat_table(w, slot, TENSOR_FIELDS);
  write_integers(w, table, TENSOR_SHAPE, tensor->dims);
  flat_number(w, flat_at(w, table, TENSOR_TYPE), element_type_of(tensor->type).file_code);
  flat_string(w, flat_at(w, table, TENSOR_NAME), tensor->name);
  flat_number(w, flat_at(w, table, TENSOR_IS_VARIABLE), tensor->is_variable);
  if (tensor->quantization_kind == LITERT_AFFINE && tensor->affine && tensor->affine->scales)
    write_affine(w, flat_at(w, table, TENSOR_QUANTIZATION), tensor->affine);
  if (tensor->sparsity)
    write_sparsity(w, flat_at(w, table, TENSOR_SPARSITY), tensor->sparsity);

  flat_number(w, flat_at(w, table, TENSOR_BUFFER), file->buffer_count);
  flat_slots buffer = flat_table(w, flat_at(w, file->buffers, file->buffer_count++), 1);
  if (tensor->storage == LITERT_CONSTANT && tensor->data)
    flat_vector(w, flat_at(w, buffer, 0), tensor->data, tensor->bytes, 1);
}

/* Nodes */

static void number_tensors(numbering *n, const litert_integers *indices) {
  for (int i = 0; i < indices->count; i++) {
    int index = indices->items[i];
    if (index != LITERT_NO_TENSOR && n->numbers[index] == 0) {
      n->used->items[n->used->count++] = index;
      n->numbers[index] = n->used->count;
    }
  }
}

static numbering numbering_of(const part *p) {
  size_t count = p->context->tensor_count;
  numbering n = {integers_create(count), calloc(count + 1, sizeof(int))};
  for (int i = 0; n.used && n.numbers && i < p->node_count; i++) {
    number_tensors(&n, p->nodes[i].node.inputs);
    number_tensors(&n, p->nodes[i].node.outputs);
  }
  return n;
}

static void write_indices(flat_writer *w, flat_slot slot, const numbering *n,
                          const litert_integers *indices) {
  flat_vector(w, slot, NULL, 0, sizeof(int));
  for (int i = 0; i < indices->count; i++) {
    int index = indices->items[i];
    int number = index == LITERT_NO_TENSOR ? index : n->numbers[index] - 1;
    flat_append(w, slot, &number, sizeof number);
  }
}

static void write_node(part_file *file, flat_slot slot, const numbering *n,
                       const part_node *given) {
  flat_writer *w = &file->writer;
  const litert_node *node = &given->node;
  flat_slots table = flat_table(w, slot, NODE_FIELDS);
  write_indices(w, flat_at(w, table, NODE_INPUTS), n, node->inputs);
  write_indices(w, flat_at(w, table, NODE_OUTPUTS), n, node->outputs);
  if (given->code == LITERT_CUSTOM) {
    flat_vector(w, flat_at(w, table, NODE_CUSTOM_OPTIONS), node->custom_options,
                (size_t)node->custom_option_bytes, 1);
  } else if (given->code == LITERT_CALL_ONCE) {
    flat_slots options = flat_table(w, flat_at(w, table, NODE_OPTIONS), 1);
    flat_number(w, flat_at(w, options, 0), INITIALIZER_SUBGRAPH);
  } else if (node->parameters) {
    parameters_write(w, flat_at(w, table, NODE_OPTIONS), given->code, node->parameters);
  }

  flat_number(w, flat_at(w, table, NODE_CODE), file->code_count);
  flat_slots code = flat_table(w, flat_at(w, file->codes, file->code_count++), CODE_FIELDS);
  flat_number(w, flat_at(w, code, CODE_BUILTIN), given->code);
  if (given->code == LITERT_CUSTOM)
    flat_string(w, flat_at(w, code, CODE_CUSTOM_NAME), given->custom_name);
}

/* The file */

static void write_subgraph(part_file *file, flat_slot slot, const part *p, const numbering *n) {
  flat_writer *w = &file->writer;
  flat_slots table = flat_table(w, slot, GRAPH_FIELDS);
  write_indices(w, flat_at(w, table, GRAPH_INPUTS), n, p->inputs);
  write_indices(w, flat_at(w, table, GRAPH_OUTPUTS), n, p->outputs);
  flat_slots tensors = flat_tables(w, flat_at(w, table, GRAPH_TENSORS), n->used->count);
  for (int i = 0; i < n->used->count; i++)
    write_tensor(file, flat_at(w, tensors, i), &p->context->tensors[n->used->items[i]]);
  flat_slots nodes = flat_tables(w, flat_at(w, table, GRAPH_NODES), p->node_count);
  for (int i = 0; i < p->node_count; i++)
    write_node(file, flat_at(w, nodes, i), n, &p->nodes[i]);
}

static void write_file(part_file *file, const part *const *parts, const numbering *numberings,
                       int count) {
  flat_writer *w = &file->writer;
  int nodes = 0, tensors = 0;
  for (int i = 0; i < count; i++) {
    nodes += parts[i]->node_count;
    tensors += numberings[i].used->count;
  }
  flat_slots model = flat_table(w, flat_begin(w, "TFL3"), MODEL_FIELDS);
  file->codes = flat_tables(w, flat_at(w, model, MODEL_CODES), nodes);
  file->buffers = flat_tables(w, flat_at(w, model, MODEL_BUFFERS), tensors);
  flat_slots subgraphs = flat_tables(w, flat_at(w, model, MODEL_SUBGRAPHS), count);
  for (int i = 0; i < count; i++)
    write_subgraph(file, flat_at(w, subgraphs, i), parts[i], &numberings[i]);
}

linnet_status part_load(const part *p, const linnet_model_options *options, linnet_model **model,
                        linnet_error *error) {
  const part *parts[] = {[MAIN_SUBGRAPH] = p, [INITIALIZER_SUBGRAPH] = p->initializer};
  int count = p->initializer ? 2 : 1;
  numbering numberings[2] = {0};
  part_file file = {0};
  flat_writer *w = &file.writer;
  for (int i = 0; i < count; i++) {
    numberings[i] = numbering_of(parts[i]);
    w->has_failed |= !numberings[i].used || !numberings[i].numbers;
  }
  if (!w->has_failed)
    write_file(&file, parts, numberings, count);
  linnet_status status = w->has_failed
                             ? report_no_memory(error)
                             : linnet_model_load_memory(w->bytes, w->size, options, model, error);
  for (int i = 0; i < count; i++) {
    free(numberings[i].used);
    free(numberings[i].numbers);
  }
  free(w->bytes);
  return status;
}
