/* The base class of linnet.Session: the methods that must be quick, or must hold its lock. */
#include "call.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

typedef struct session_object {
  PyObject base;
  linnet_session *session;
  const linnet_model_info *model; /* kept alive by the session */
  PyThread_type_lock lock;        /* a C session serves one caller at a time */
  unsigned long holder;           /* the thread that has the lock, or 0 */
  unsigned forks_when_locked;
  int default_signature, selected_signature;
} session_object;

/* How many forks lie between this process and the one that imported the module. */
static unsigned forks;
static void count_fork(void) { forks++; }

linnet_session *session_from_object(PyObject *object) {
  return ((session_object *)object)->session;
}

static bool check_initialized(const session_object *self) {
  if (!self->session)
    raise_argument_error("the session's __init__ has not run");
  return self->session;
}

/* Lets other Python threads run while it waits, since one of them holds the lock. */
static bool lock(session_object *self) {
  if (!check_initialized(self))
    return false;
  if (!PyThread_acquire_lock(self->lock, NOWAIT_LOCK)) {
    if (self->holder && self->forks_when_locked != forks)
      return raise_argument_error("another thread was using this session when the process forked; "
                                  "make a new one with Session(session.model)");
    if (self->holder == PyThread_get_thread_ident())
      return raise_argument_error("a session cannot be used from within its own run");
    PyThreadState *thread = PyEval_SaveThread();
    PyThread_acquire_lock(self->lock, WAIT_LOCK);
    PyEval_RestoreThread(thread);
  }
  self->holder = PyThread_get_thread_ident();
  self->forks_when_locked = forks;
  return true;
}

static PyObject *unlock(session_object *self, PyObject *result) {
  self->holder = 0;
  PyThread_release_lock(self->lock);
  return result;
}

static int find_signature(const session_object *self, PyObject *name) {
  if (name == Py_None)
    return self->default_signature;
  const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
  PyErr_Clear(); /* what is not text names no signature */
  for (int i = 0; text && i < self->model->signature_count; i++)
    if (strcmp(self->model->signatures[i].name, text) == 0)
      return i;
  raise_argument_error("the model has no signature %R; `signatures` lists those that it has", name);
  return -1;
}

static bool select_signature(session_object *self, PyObject *name) {
  int index = find_signature(self, name);
  if (index < 0)
    return false;
  linnet_error error;
  if (index != self->selected_signature && linnet_session_select(self->session, index, &error))
    return raise_error(&error);
  self->selected_signature = index;
  return true;
}

/* Only the main thread handles signals, so no other takes the GIL. */
bool handle_signals(void *Py_UNUSED(context)) {
  if (gettid() != getpid())
    return false;
  PyGILState_STATE state = PyGILState_Ensure();
  bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
  PyGILState_Release(state);
  return has_raised;
}

/* (model, threads, backends, signature, real_inputs, real_outputs, verify) */
static int session_init(session_object *self, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *capsule, *backends;
  int threads, signature, real_inputs, real_outputs, verify;
  if (self->session) {
    raise_argument_error("a session cannot be initialized twice");
    return -1;
  }
  if (!PyArg_ParseTuple(arguments, "OiOippp", &capsule, &threads, &backends, &signature,
                        &real_inputs, &real_outputs, &verify))
    return -1;
  if (!self->lock && !(self->lock = PyThread_allocate_lock())) {
    PyErr_NoMemory();
    return -1;
  }
  linnet_model *model = model_from_capsule(capsule);
  const char **names = model ? strings_from_tuple(backends) : NULL;
  if (!names)
    return -1;
  linnet_session_options options = {.threads = threads,
                                    .backends = *names ? names : NULL,
                                    .real_inputs = real_inputs,
                                    .real_outputs = real_outputs,
                                    .verify = verify};
  linnet_session *session;
  linnet_error error;
  PyThreadState *thread = PyEval_SaveThread();
  linnet_status status = linnet_session_create(model, &options, &session, &error);
  PyEval_RestoreThread(thread);
  PyMem_Free(names);
  if (status) {
    raise_error(&error);
    return -1;
  }
  linnet_session_set_poll(session, handle_signals, NULL);
  self->session = session;
  self->model = linnet_model_describe(model);
  self->default_signature = signature;
  return 0;
}

static void session_dealloc(session_object *self) {
  PyTypeObject *type = Py_TYPE((PyObject *)self);
  if (self->session)
    linnet_session_free(self->session);
  if (self->lock)
    PyThread_free_lock(self->lock);
  freefunc free_object = PyType_GetSlot(type, Py_tp_free);
  free_object(self);
  Py_DECREF(type);
}

static PyObject *session_run(session_object *self, PyObject *arguments, PyObject *keywords) {
  static char *names[] = {"inputs", "out", "signature", NULL};
  PyObject *inputs, *out = Py_None, *signature = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O$O:run", names, &inputs, &out,
                                   &signature) ||
      !lock(self))
    return NULL;
  bool selected = select_signature(self, signature);
  return unlock(self, selected ? call_session(self->session, inputs, out) : NULL);
}

typedef struct observer {
  linnet_session *session;
  PyObject *function;
  int wants_outputs;
} observer;

/* Fused nodes may leave outputs that share a name, so a repeated one gains its position. */
static PyObject *outputs_by_name(const linnet_step_event *step, int count) {
  PyObject *outputs = PyDict_New();
  for (int i = 0; outputs && i < count; i++) {
    PyObject *name = text_from_c(step->output_names[i] ? step->output_names[i] : "");
    PyObject *key = name && PyDict_GetItem(outputs, name) ? PyUnicode_FromFormat("%U:%d", name, i)
                                                          : Py_XNewRef(name);
    PyObject *array = key ? array_from_tensor(&step->outputs[i]) : NULL;
    if (!array || PyDict_SetItem(outputs, key, array) < 0)
      Py_CLEAR(outputs);
    Py_XDECREF(array);
    Py_XDECREF(key);
    Py_XDECREF(name);
  }
  return outputs;
}

/* An exception stays set on the thread, and ends the run. */
static void report_step(void *context, const linnet_step_event *step) {
  const observer *o = context;
  PyGILState_STATE state = PyGILState_Ensure();
  if (!PyErr_Occurred())
    Py_XDECREF(
        PyObject_CallFunction(o->function, "(NsssidddN)N", text_from_c(step->name), step->op,
                              step->backend, step->kernel, step->node_count, step->seconds,
                              step->multiplies, step->bytes, PyBool_FromLong(step->integer),
                              outputs_by_name(step, o->wants_outputs ? step->output_count : 0)));
  if (PyErr_Occurred())
    linnet_session_cancel(o->session);
  PyGILState_Release(state);
}

static PyObject *session_observe_run(session_object *self, PyObject *arguments) {
  PyObject *inputs, *signature, *outputs = NULL;
  observer o = {self->session};
  if (!PyArg_ParseTuple(arguments, "OOOp", &inputs, &signature, &o.function, &o.wants_outputs) ||
      !lock(self))
    return NULL;
  if (select_signature(self, signature)) {
    linnet_session_observe(self->session, report_step, &o);
    outputs = call_session(self->session, inputs, Py_None);
    linnet_session_observe(self->session, NULL, NULL);
  }
  return unlock(self, outputs);
}

static PyObject *session_placement(session_object *self, PyObject *signature) {
  if (!lock(self))
    return NULL;
  return unlock(self, select_signature(self, signature) ? placement_to_list(self->session) : NULL);
}

static PyObject *session_describe(session_object *self, PyObject *signature) {
  if (!lock(self))
    return NULL;
  bool selected = select_signature(self, signature);
  return unlock(self,
                selected ? signature_to_tuple(linnet_session_signature(self->session)) : NULL);
}

static PyObject *session_reset(session_object *self, PyObject *Py_UNUSED(arguments)) {
  if (!lock(self))
    return NULL;
  linnet_session_reset(self->session);
  return unlock(self, Py_NewRef(Py_None));
}

static PyObject *session_prepare(session_object *self, PyObject *arguments) {
  PyObject *inputs, *signature;
  if (!PyArg_ParseTuple(arguments, "OO", &inputs, &signature) || !lock(self))
    return NULL;
  bool selected = select_signature(self, signature);
  return unlock(self, selected ? prepare_session(self->session, inputs) : NULL);
}

static PyObject *session_get_state(session_object *self, PyObject *Py_UNUSED(arguments)) {
  return lock(self) ? unlock(self, state_to_list(self->session, self->model->variable_count))
                    : NULL;
}

static PyObject *session_set_state(session_object *self, PyObject *arrays) {
  if (!lock(self))
    return NULL;
  return unlock(self, state_from_list(self->session, self->model->variable_count, arrays));
}

static PyObject *session_set_deadline(session_object *self, PyObject *argument) {
  double seconds = argument == Py_None ? 0 : PyFloat_AsDouble(argument);
  if (PyErr_Occurred() || !lock(self))
    return NULL;
  linnet_session_set_deadline(self->session, seconds);
  return unlock(self, Py_NewRef(Py_None));
}

/* Takes no lock: the thread to be stopped holds it. */
static PyObject *session_cancel(session_object *self, PyObject *Py_UNUSED(arguments)) {
  if (!check_initialized(self))
    return NULL;
  linnet_session_cancel(self->session);
  Py_RETURN_NONE;
}

static PyObject *session_threads(session_object *self, void *Py_UNUSED(context)) {
  return check_initialized(self) ? PyLong_FromLong(linnet_session_threads(self->session)) : NULL;
}

static PyObject *session_arena_bytes(session_object *self, void *Py_UNUSED(context)) {
  if (!lock(self))
    return NULL;
  return unlock(self, PyLong_FromSize_t(linnet_session_arena_bytes(self->session)));
}

static PyMethodDef methods[] = {
    {"run", METHOD(session_run), METH_VARARGS | METH_KEYWORDS,
     "run($self, inputs, out=None, *, signature=None)\n--\n\n"
     "Runs the model on a list of arrays, or a dict of them by name, and returns a list.\n\n"
     "The outputs are fresh arrays, unless `out` gives arrays to fill."},
    {"reset", METHOD(session_reset), METH_NOARGS,
     "reset($self)\n--\n\nReturns recurrent state and variables to their initial values."},
    {"get_state", METHOD(session_get_state), METH_NOARGS,
     "get_state($self)\n--\n\nA copy of the recurrent state: an array for each variable."},
    {"set_state", METHOD(session_set_state), METH_O,
     "set_state($self, arrays, /)\n--\n\nGoes on from a state that `get_state` gave."},
    {"_prepare", METHOD(session_prepare), METH_VARARGS, NULL},
    {"cancel", METHOD(session_cancel), METH_NOARGS,
     "cancel($self)\n--\n\nMakes the run in progress on another thread raise CancelledError."},
    {"set_deadline", METHOD(session_set_deadline), METH_O,
     "set_deadline($self, seconds, /)\n--\n\nCancels later runs that take longer; None lifts it."},
    {"_describe", METHOD(session_describe), METH_O, NULL},
    {"_placement", METHOD(session_placement), METH_O, NULL},
    {"_observe_run", METHOD(session_observe_run), METH_VARARGS, NULL},
    {NULL},
};

static PyGetSetDef attributes[] = {
    {"threads", (getter)session_threads, NULL, "The number of threads that a run may use."},
    {"arena_bytes", (getter)session_arena_bytes, NULL, "The size of the working memory."},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, PyType_GenericNew}, {Py_tp_init, session_init}, {Py_tp_dealloc, session_dealloc},
    {Py_tp_methods, methods},       {Py_tp_getset, attributes}, {0},
};

static PyType_Spec specification = {.name = "linnet._core.Session",
                                    .basicsize = sizeof(session_object),
                                    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                    .slots = slots};

bool add_session_type(PyObject *module) {
  pthread_atfork(NULL, NULL, count_fork);
  PyObject *type = PyType_FromSpec(&specification);
  bool ok = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
  Py_XDECREF(type);
  return ok;
}
