/* Loading and saving models, and describing them in plain tuples that model.py names. */
#include "extension.h"

static const char capsule_name[] = "linnet.model";

linnet_model *model_from_capsule(PyObject *capsule) {
  return PyCapsule_GetPointer(capsule, capsule_name);
}

static void free_capsule(PyObject *capsule) { linnet_model_free(model_from_capsule(capsule)); }

PyObject *model_to_capsule(linnet_model *model) {
  PyObject *capsule = PyCapsule_New(model, capsule_name, free_capsule);
  if (!capsule)
    linnet_model_free(model);
  return capsule;
}

/* (path or else empty, content, optimize, dynamic_inputs, map_file, extra_outputs, custom,
   limits) */
static PyObject *load_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path;
  Py_buffer content;
  int optimize, dynamic_inputs, map_file;
  PyObject *extra_outputs, *custom;
  long long limits[7];
  if (!PyArg_ParseTuple(arguments, "yy*pppOO(LLLLLLL)", &path, &content, &optimize, &dynamic_inputs,
                        &map_file, &extra_outputs, &custom, &limits[0], &limits[1], &limits[2],
                        &limits[3], &limits[4], &limits[5], &limits[6]))
    return NULL;
  const char **names = strings_from_tuple(extra_outputs);
  const linnet_custom_op **custom_ops = names ? custom_ops_from_tuple(custom) : NULL;
  PyObject *capsule = NULL;
  if (custom_ops) {
    linnet_model_options options = {
        .unoptimized = !optimize,
        .dynamic_inputs = dynamic_inputs,
        .map_file = map_file,
        .extra_outputs = names,
        .custom_ops = custom_ops,
        .limits = {limits[0], limits[1], limits[2], limits[3], limits[4], limits[5], limits[6]},
        .poll = handle_signals,
    };
    linnet_model *model;
    linnet_error error;
    PyThreadState *thread = PyEval_SaveThread();
    linnet_status status =
        *path ? linnet_model_load(path, &options, &model, &error)
              : linnet_model_load_memory(content.buf, content.len, &options, &model, &error);
    PyEval_RestoreThread(thread);
    capsule = status ? raise_error(&error) : model_to_capsule(model);
  }
  PyMem_Free(custom_ops);
  PyMem_Free(names);
  PyBuffer_Release(&content);
  return capsule;
}

/* (model, path, format or None, packed) */
static PyObject *save_model(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule;
  const char *path;
  const char *format;
  int packed;
  if (!PyArg_ParseTuple(arguments, "Oyzp", &capsule, &path, &format, &packed))
    return NULL;
  linnet_save_options options = {format, packed};
  linnet_model *model = model_from_capsule(capsule);
  if (!model)
    return NULL;
  linnet_error error;
  PyThreadState *thread = PyEval_SaveThread();
  linnet_status status = linnet_model_save(model, path, &options, &error);
  PyEval_RestoreThread(thread);
  return status ? raise_error(&error) : Py_NewRef(Py_None);
}

/* (model, format, packed) */
static PyObject *model_to_bytes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule;
  const char *format;
  int packed;
  if (!PyArg_ParseTuple(arguments, "Osp", &capsule, &format, &packed))
    return NULL;
  linnet_save_options options = {format, packed};
  linnet_model *model = model_from_capsule(capsule);
  PyObject *bytes = model ? PyBytes_FromStringAndSize(NULL, 0) : NULL;
  /* The first round finds the size. */
  while (bytes) {
    size_t capacity = PyBytes_Size(bytes), size = 0;
    char *room = PyBytes_AsString(bytes);
    linnet_error error;
    PyThreadState *thread = PyEval_SaveThread();
    linnet_status status = linnet_model_save_memory(model, room, capacity, &size, &options, &error);
    PyEval_RestoreThread(thread);
    if (status == LINNET_OK && size == capacity)
      return bytes;
    Py_DECREF(bytes);
    bytes = size ? PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size) : raise_error(&error);
  }
  return NULL;
}

static PyObject *model_memory_bytes(PyObject *Py_UNUSED(module), PyObject *capsule) {
  linnet_model *model = model_from_capsule(capsule);
  return model ? PyLong_FromSize_t(linnet_model_memory_bytes(model)) : NULL;
}

/* (scale, zero point) or None, where both are arrays for per-axis quantization. */
static PyObject *quantization_to_tuple(const linnet_quantization *quantization) {
  if (quantization->count == 0 && quantization->scale == 0)
    Py_RETURN_NONE;
  if (quantization->count == 0)
    return Py_BuildValue("fi", quantization->scale, quantization->zero_point);
  linnet_tensor scales = {{LINNET_FLOAT32, 1, {quantization->count}}, (void *)quantization->scales};
  linnet_tensor zero_points = {{LINNET_INT32, 1, {quantization->count}},
                               (void *)quantization->zero_points};
  return Py_BuildValue("NN", array_from_tensor(&scales),
                       zero_points.data ? array_from_tensor(&zero_points) : PyLong_FromLong(0));
}

PyObject *value_to_tuple(const char *name, const linnet_tensor_info *info) {
  const linnet_quantization *quantization = &info->quantization;
  PyObject *axis = quantization->count ? PyLong_FromLong(quantization->axis) : Py_NewRef(Py_None);
  return Py_BuildValue("NNNNN", text_from_c(name), shape_to_tuple(info->rank, info->dims),
                       dtype_to_numpy(info->dtype), quantization_to_tuple(quantization), axis);
}

/* (value, alias, id, default shape, names of the dimensions) */
static PyObject *port_to_tuple(const linnet_port *port) {
  PyObject *dim_names = PyList_New(0);
  for (int axis = 0; dim_names && axis < port->info.rank; axis++)
    if (!append_new(dim_names, text_from_c(port->dim_names[axis])))
      Py_CLEAR(dim_names);
  return Py_BuildValue("NNiNN", value_to_tuple(port->name, &port->info), text_from_c(port->alias),
                       port->id, shape_to_tuple(port->info.rank, port->default_dims), dim_names);
}

static PyObject *ports_to_list(const linnet_port *ports, int count) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++)
    if (!append_new(list, port_to_tuple(&ports[i])))
      Py_CLEAR(list);
  return list;
}

PyObject *signature_to_tuple(const linnet_signature *signature) {
  return Py_BuildValue("NNN", text_from_c(signature->name),
                       ports_to_list(signature->inputs, signature->input_count),
                       ports_to_list(signature->outputs, signature->output_count));
}

/* (format, signatures, metadata, variable count) */
static PyObject *describe_model(PyObject *Py_UNUSED(module), PyObject *capsule) {
  linnet_model *model = model_from_capsule(capsule);
  if (!model)
    return NULL;
  const linnet_model_info *info = linnet_model_describe(model);
  PyObject *signatures = PyList_New(0), *metadata = PyList_New(0);
  for (int i = 0; signatures && i < info->signature_count; i++)
    if (!append_new(signatures, signature_to_tuple(&info->signatures[i])))
      Py_CLEAR(signatures);
  for (int i = 0; metadata && i < info->metadata_count; i++) {
    const linnet_metadata *entry = &info->metadata[i];
    Py_ssize_t size = entry->size;
    if (!append_new(metadata, Py_BuildValue("Ny#", text_from_c(entry->key), entry->bytes, size)))
      Py_CLEAR(metadata);
  }
  return Py_BuildValue("sNNi", info->format, signatures, metadata, info->variable_count);
}

/* Each is (value, is constant), or None for an input that is left out. */
static PyObject *views_to_list(const linnet_value_view *views, int count) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && i < count; i++) {
    const linnet_value_view *view = &views[i];
    PyObject *item = view->id < 0 ? Py_NewRef(Py_None)
                                  : Py_BuildValue("NN", value_to_tuple(view->name, &view->info),
                                                  PyBool_FromLong(view->is_constant));
    if (!append_new(list, item))
      Py_CLEAR(list);
  }
  return list;
}

static void append_node(void *list, const linnet_node_view *node) {
  if (PyErr_Occurred())
    return;
  append_new(list,
             Py_BuildValue("NsNNN", text_from_c(node->name), node->op, text_from_c(node->fields),
                           views_to_list(node->inputs, node->input_count),
                           views_to_list(node->outputs, node->output_count)));
}

static PyObject *list_nodes(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule;
  int signature;
  if (!PyArg_ParseTuple(arguments, "Oi", &capsule, &signature))
    return NULL;
  linnet_model *model = model_from_capsule(capsule);
  PyObject *nodes = model ? PyList_New(0) : NULL;
  linnet_error error;
  if (nodes && linnet_model_visit(model, signature, append_node, nodes, &error))
    raise_error(&error);
  if (PyErr_Occurred())
    Py_CLEAR(nodes);
  return nodes;
}

static PyMethodDef functions[] = {
    {"load_model", load_model, METH_VARARGS, NULL},
    {"save_model", save_model, METH_VARARGS, NULL},
    {"model_to_bytes", model_to_bytes, METH_VARARGS, NULL},
    {"model_memory_bytes", model_memory_bytes, METH_O, NULL},
    {"describe_model", describe_model, METH_O, NULL},
    {"list_nodes", list_nodes, METH_VARARGS, NULL},
    {NULL},
};

bool add_model_functions(PyObject *module) { return PyModule_AddFunctions(module, functions) == 0; }
