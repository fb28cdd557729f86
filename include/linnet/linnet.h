/* Load a model and run it.

   A model holds the graph and the weights, and any number of threads may share it. A session holds
   the working memory and the recurrent state of one caller at a time. Every options argument and
   every error argument may be NULL, and an option that is zero takes its default. */
#ifndef LINNET_LINNET_H
#define LINNET_LINNET_H

#include <linnet/types.h>

typedef struct linnet_model linnet_model;
typedef struct linnet_session linnet_session;

/* Models */

/* Both functions may be called from any thread that uses the model. */
typedef struct linnet_allocator {
  void *(*allocate)(void *context, size_t size, size_t alignment); /* NULL on failure */
  void (*release)(void *context, void *memory, size_t size);
  void *context;
} linnet_allocator;

/* What a model may ask for. Past a limit, the call fails with LINNET_ERROR_LIMIT and names it. */
typedef struct linnet_limits {
  int64_t memory_bytes;    /* of the model and its sessions; default 64 GiB; steers algorithms */
  int64_t tensor_bytes;    /* of one tensor; default 16 GiB */
  int64_t nodes;           /* in one graph, or in all its stages; default 2,000,000 */
  int64_t depth;           /* of subgraphs and functions within one another; default 64 */
  int64_t loop_iterations; /* of all loops in one run; default 10,000,000 */
  int64_t folding_work;    /* elements and multiplies of folding and inlining; default 4e9 */
  int64_t run_work;        /* elements and multiplies of one run; default 1e13 */
} linnet_limits;

/* Called on the caller's thread about ten times a second, in work that lasts that long. It returns
   true to give the work up, which then fails with LINNET_ERROR_CANCELLED. */
typedef bool linnet_poll(void *context);

typedef struct linnet_model_options {
  bool unoptimized;    /* keep the graph as it was read */
  bool dynamic_inputs; /* accept any dimensions for the inputs, whatever the file declares */
  /* Map the file instead of reading it, so that weights are used where they lie and are shared
     among processes. The file may then be replaced or removed, but never written to. */
  bool map_file;
  /* Names of inner tensors, ending in NULL, to give as further outputs after the model's own. */
  const char *const *extra_outputs;
  /* Operators of the caller's own, ending in NULL; see custom.h. They go before Linnet's. */
  const struct linnet_custom_op *const *custom_ops;
  linnet_limits limits;
  linnet_allocator allocator;
  linnet_poll *poll; /* can stop the loading */
  void *poll_context;
} linnet_model_options;

/* The format is told by content. Once either call returns, the model needs neither its file, unless
   that is mapped, nor the bytes. */
LINNET_API linnet_status linnet_model_load(const char *path, const linnet_model_options *options,
                                           linnet_model **model, linnet_error *error);
LINNET_API linnet_status linnet_model_load_memory(const void *bytes, size_t size,
                                                  const linnet_model_options *options,
                                                  linnet_model **model, linnet_error *error);

typedef struct linnet_save_options {
  const char
      *format; /* "linnet" or "armnn"; default: the path's extension, or "linnet" in memory */
  /* Store the weights as this CPU's kernels want them. Any other CPU repacks them. */
  bool packed;
} linnet_save_options;

/* Saving is atomic: if it fails or the process is killed, the old file is left whole. Sessions may
   run meanwhile. */
LINNET_API linnet_status linnet_model_save(linnet_model *model, const char *path,
                                           const linnet_save_options *options, linnet_error *error);

/* Sets `size` to the bytes that the model takes. With NULL for `bytes`, that is all that it
   does. */
LINNET_API linnet_status linnet_model_save_memory(linnet_model *model, void *bytes, size_t capacity,
                                                  size_t *size, const linnet_save_options *options,
                                                  linnet_error *error);

/* Sessions keep their model alive, so the order of freeing does not matter. */
LINNET_API void linnet_model_free(linnet_model *model);

typedef struct linnet_port {
  const char *name;
  const char *alias; /* the port's name in its TFLite signature, or NULL */
  int32_t id;        /* its TFLite tensor index or Arm NN binding id; otherwise its position */
  linnet_tensor_info info;                /* LINNET_DYNAMIC where the size may vary */
  int64_t default_dims[LINNET_MAX_RANK];  /* the file's own choice where it varies, or else 1 */
  const char *dim_names[LINNET_MAX_RANK]; /* the file's name for a dynamic size, or NULL */
} linnet_port;

/* One way to call a model. Ports are in the file's order. */
typedef struct linnet_signature {
  const char *name; /* empty if the file gives none */
  int input_count, output_count;
  const linnet_port *inputs, *outputs;
} linnet_signature;

typedef struct linnet_metadata {
  const char *key;
  const char *bytes; /* followed by a zero byte that `size` does not count */
  size_t size;
} linnet_metadata;

typedef struct linnet_model_info {
  const char *format; /* "tflite", "onnx", ... */
  int signature_count, variable_count, metadata_count;
  const linnet_signature *signatures; /* at least one; the first is the default */
  const linnet_metadata *metadata;
} linnet_model_info;

LINNET_API const linnet_model_info *linnet_model_describe(const linnet_model *model);

/* What the model and its sessions hold now, which is what the limit memory_bytes counts. */
LINNET_API size_t linnet_model_memory_bytes(const linnet_model *model);

typedef struct linnet_value_view {
  int id; /* unique within the graph; -1 for an optional input that is left out */
  const char *name;
  linnet_tensor_info info;
  bool is_constant;
} linnet_value_view;

typedef struct linnet_node_view {
  int id;
  const char *name, *op;
  const char *fields; /* those that are not zero, as in "stride=[2,2] padding=same_upper" */
  int input_count, output_count;
  const linnet_value_view *inputs, *outputs;
} linnet_node_view;

/* Shows `visit` each node of a signature in order. The graph's inputs come first, as the outputs of
   a node of op "input", and its outputs last, as the inputs of a node of op "output". */
LINNET_API linnet_status linnet_model_visit(const linnet_model *model, int signature,
                                            void (*visit)(void *context, const linnet_node_view *),
                                            void *context, linnet_error *error);

/* Sessions */

typedef struct linnet_session_options {
  int threads; /* default: the cores that the affinity mask and the cgroup quota allow */
  /* In order of preference, ending in NULL. Default: "cpu", "reference". See backend.h for
     others. */
  const char *const *backends;
  /* Back ends in the caller's own program that the list may name, ending in NULL. */
  const struct linnet_backend *const *own_backends;
  bool real_inputs;  /* take float32 for quantized inputs, and quantize it */
  bool real_outputs; /* give float32 for quantized outputs */
  bool verify;       /* check each step against the reference, from that step's own inputs */
} linnet_session_options;

LINNET_API linnet_status linnet_session_create(linnet_model *model,
                                               const linnet_session_options *options,
                                               linnet_session **session, linnet_error *error);
LINNET_API void linnet_session_free(linnet_session *session);

/* The ports of the signature that the session runs, with the types that it takes and gives. */
LINNET_API const linnet_signature *linnet_session_signature(const linnet_session *session);

/* Chooses the signature for the calls that follow. Signatures share the session's state. */
LINNET_API linnet_status linnet_session_select(linnet_session *session, int signature,
                                               linnet_error *error);

/* Runs the model on one tensor per input port, and fills one tensor per output port.

   An output with `data` is the caller's buffer: it is written in place, must not overlap an input,
   and its `info` must give the result's type and shape. For an output whose `data` is NULL, Linnet
   fills in `info` and points `data` at dense memory of its own, which lasts until the session's
   next run ends, and so can be an input of that run. Given as an output of that run, such a tensor
   again asks for Linnet's memory. */
LINNET_API linnet_status linnet_run(linnet_session *session, const linnet_tensor *inputs,
                                    linnet_tensor *outputs, linnet_error *error);

/* Does the planning that the first run on such inputs would do, and reserves its working memory, as
   far as neither depends on data. Gives the outputs' types and shapes, with LINNET_DYNAMIC where
   they do. It reads no input's elements. */
LINNET_API linnet_status linnet_session_prepare(linnet_session *session,
                                                const linnet_tensor *inputs,
                                                linnet_tensor_info *outputs, linnet_error *error);

/* Returns recurrent state and variables to their initial values. */
LINNET_API void linnet_session_reset(linnet_session *session);

/* The state is one dense tensor for each of the model's `variable_count`. Getting it points the
   tensors at the session's own memory, to read until the next run or change of state. Setting it
   copies them, and they may come from any session on the same model. */
LINNET_API void linnet_session_get_state(const linnet_session *session, linnet_tensor *state);
LINNET_API linnet_status linnet_session_set_state(linnet_session *session,
                                                  const linnet_tensor *state, linnet_error *error);

/* Stops the run or the planning in progress, even within a step. Any thread, or a signal handler,
   may call it. */
LINNET_API void linnet_session_cancel(linnet_session *session);

/* Gives each later run this long before it is cancelled; 0 for no deadline. Planning always has at
   least a second, so that a short deadline does not keep the plan from ever being made. */
LINNET_API void linnet_session_set_deadline(linnet_session *session, double seconds);

/* Lets `poll` stop later runs. NULL ends that. */
LINNET_API void linnet_session_set_poll(linnet_session *session, linnet_poll *poll, void *context);

/* The threads that the session may use, and the bytes of working memory that it holds. */
LINNET_API int linnet_session_threads(const linnet_session *session);
LINNET_API size_t linnet_session_arena_bytes(const linnet_session *session);

typedef struct linnet_placement {
  const char *name, *op; /* of a node */
  const char *backend;
  const char *reason; /* why no earlier back end in the list runs it; empty for the first */
} linnet_placement;

/* Shows `visit` where each node ran in the latest run, or will run after linnet_session_prepare. */
typedef void linnet_placement_visitor(void *context, const linnet_placement *placement);
LINNET_API void linnet_session_placement(const linnet_session *session,
                                         linnet_placement_visitor *visit, void *context);

/* Profiling */

/* One step of a run: a node, or several that were fused. */
typedef struct linnet_step_event {
  int index;             /* counts from 0 in each run */
  const char *name, *op; /* of its first node */
  const char *backend, *kernel;
  int node_count;
  const int *node_ids; /* as linnet_model_visit gives them; -1 for one in a loop, or a new one */
  double seconds;
  double multiplies, bytes; /* the arithmetic that it does, and the memory that it must touch */
  bool integer;             /* whether it multiplies integers */
  int output_count;
  const char *const *output_names;
  const linnet_tensor *outputs; /* possibly strided; valid during the call */
} linnet_step_event;

/* Has `observe` called after each step of later runs, on the caller's thread. NULL stops that. */
typedef void linnet_observer(void *context, const linnet_step_event *event);
LINNET_API void linnet_session_observe(linnet_session *session, linnet_observer *observe,
                                       void *context);

/* What one core can do. A step's floor is the larger of multiplies and bytes over their rates. */
typedef struct linnet_machine {
  const char *isa; /* the instruction set in use; the variable LINNET_ISA caps it */
  int threads;     /* the default count */
  double float_multiplies_per_second, integer_multiplies_per_second, bytes_per_second;
} linnet_machine;

/* Takes a few tens of milliseconds. */
LINNET_API linnet_status linnet_machine_measure(linnet_machine *machine, linnet_error *error);

#endif
