/* What the files of the extension module `linnet._core` share. As is usual with CPython, a function
   that fails sets an exception and returns NULL or false, and returned objects are new
   references. */
#ifndef LINNET_EXTENSION_H
#define LINNET_EXTENSION_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL linnet_numpy_api
#ifndef DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <linnet/custom.h>
#include <linnet/linnet.h>

/* CPython's method tables hold every kind of function under one type. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* convert.c */

/* Both raise the subclass of linnet.Error that fits, and return NULL. */
PyObject *raise_error(const linnet_error *error);
PyObject *raise_argument_error(const char *format, ...); /* as for PyUnicode_FromFormat */

/* A model's text need not be valid UTF-8; bad bytes are replaced. NULL becomes None. */
PyObject *text_from_c(const char *text);

/* The strings of a tuple, ending in NULL. They last as long as the tuple; use PyMem_Free. */
const char **strings_from_tuple(PyObject *tuple);

/* Appends `item` to a list and drops the reference to it. `item` may be NULL, for a failure. */
bool append_new(PyObject *list, PyObject *item);

PyObject *dtype_to_numpy(linnet_dtype dtype);
bool dtype_from_numpy(PyArray_Descr *descriptor, linnet_dtype *dtype);

/* A tuple with None for dynamic sizes, or None for a dynamic rank. */
PyObject *shape_to_tuple(int rank, const int64_t *dims);

/* Both describe an array's own memory in `tensor`, which uses `strides` unless the array is dense,
   and return the array to hold meanwhile. An input may be anything that numpy.asarray takes. */
PyObject *tensor_from_input(PyObject *object, linnet_tensor *tensor, int64_t *strides);
PyObject *tensor_from_output(PyObject *object, linnet_tensor *tensor, int64_t *strides);

/* A fresh array of the tensor's type and shape, at which `tensor` then points. */
PyObject *array_for_tensor(linnet_tensor *tensor);

/* A fresh array with a copy of a tensor's elements. */
PyObject *array_from_tensor(const linnet_tensor *tensor);

/* Whether the address ranges of two tensors meet. */
bool tensors_overlap(const linnet_tensor *a, const linnet_tensor *b);

/* backends.c */

/* Each item is (name, op, back end, reason). */
PyObject *placement_to_list(linnet_session *session);

/* custom.c */

/* The operators of a tuple, ending in NULL. They last as long as the tuple; use PyMem_Free. */
const linnet_custom_op **custom_ops_from_tuple(PyObject *tuple);

/* model.c */

/* A model crosses into Python as a capsule, which owns it from then on, even on failure. */
PyObject *model_to_capsule(linnet_model *model);
linnet_model *model_from_capsule(PyObject *capsule);

/* (name, shape, dtype, quantization, quantized axis) */
PyObject *value_to_tuple(const char *name, const linnet_tensor_info *info);
PyObject *signature_to_tuple(const linnet_signature *signature);

/* session.c */

/* A poll that lets Ctrl-C end long work. */
bool handle_signals(void *context);

/* The session within a linnet.Session, for a caller that is the object's only user. */
linnet_session *session_from_object(PyObject *object);

/* state.c */

PyObject *state_to_list(const linnet_session *session, int count);
PyObject *state_from_list(linnet_session *session, int count, PyObject *arrays); /* gives None */

/* Each file's part of the module's set-up. */
bool set_up_conversions(void);
bool add_model_functions(PyObject *module);
bool add_graph_functions(PyObject *module);
bool add_cache_functions(PyObject *module);
bool add_backend_functions(PyObject *module);
bool add_session_type(PyObject *module);

#endif
