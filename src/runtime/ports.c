#include "runtime/ports.h"

#include "ops/heap.h"

/* Whether the given sizes are the expected ones in another order, as when NHWC is given for
   NCHW. */
static bool find_transposition(const tensor_info *given, const tensor_info *expected, int *axes) {
  if (given->rank != expected->rank)
    return false;
  bool used[MAX_RANK] = {0};
  /* Fixed sizes choose first, and dynamic ones take what is left. */
  for (int dynamic = 0; dynamic < 2; dynamic++)
    for (int axis = 0; axis < given->rank; axis++) {
      if ((expected->dims[axis] < 0) != dynamic)
        continue;
      int source = 0;
      while (source < given->rank &&
             (used[source] || (!dynamic && given->dims[source] != expected->dims[axis])))
        source++;
      if (source == given->rank)
        return false;
      used[source] = true;
      axes[axis] = source;
    }
  return true;
}

static void add_hint(text *message, const tensor_info *given, const tensor_info *expected) {
  int axes[MAX_RANK] = {0};
  if (info_fits(given, expected)) {
    if (info_is_quantized(expected) && given->dtype == LINNET_FLOAT32)
      text_add(message, "; quantize it, or turn on the session's option real_inputs");
  } else if (find_transposition(given, expected, axes)) {
    text_add(message, "; transpose it with the axes (");
    for (int axis = 0; axis < given->rank; axis++)
      text_add(message, "%d%s", axes[axis], axis + 1 < given->rank ? ", " : ")");
  } else if (given->rank + 1 == expected->rank && expected->dims[0] <= 1) {
    text_add(message, "; it lacks the batch axis");
  }
}

static linnet_status mismatch(const linnet_port *port, const tensor_info *given,
                              linnet_error *err) {
  if (!err)
    return LINNET_ERROR_ARGUMENT;
  text message = text_over(err->message, sizeof err->message);
  text_add(&message, "expected %s, but got %s", info_phrase(&port->info).chars,
           info_phrase(given).chars);
  add_hint(&message, given, &port->info);
  return err->status = LINNET_ERROR_ARGUMENT;
}

static linnet_status take(const linnet_port *port, const linnet_tensor *given, tensor *taken,
                          linnet_error *err) {
  if (linnet_tensor_bytes(&given->info) < 0)
    return error_set(err, LINNET_ERROR_ARGUMENT, "%s is not the shape of a tensor in memory",
                     info_phrase(&given->info).chars);
  *taken = tensor_dense(&given->info, given->data);
  taken->info.quantization = port->info.quantization;
  if (!given->strides || info_elements(&given->info) == 0)
    return LINNET_OK;
  int64_t size = (int64_t)linnet_dtype_size(given->info.dtype);
  for (int axis = 0; axis < given->info.rank; axis++) {
    int64_t stride = given->strides[axis];
    int64_t limit = MAX_ELEMENTS * size / given->info.dims[axis];
    if (given->info.dims[axis] == 1)
      continue;
    if (stride % size != 0 || stride > limit || stride < -limit)
      return error_set(err, LINNET_ERROR_ARGUMENT,
                       "the stride of axis %d, %" PRId64
                       " bytes, does not suit elements of %" PRId64,
                       axis, stride, size);
    taken->strides[axis] = stride / size;
  }
  return LINNET_OK;
}

static linnet_status check_input(const linnet_port *port, const tensor *taken, bool needs_data,
                                 linnet_error *err) {
  if (taken->info.dtype != port->info.dtype || !info_fits(&taken->info, &port->info))
    return mismatch(port, &taken->info, err);
  if (needs_data && !taken->data && info_elements(&taken->info) > 0)
    return error_set(err, LINNET_ERROR_ARGUMENT, "it has no data");
  return LINNET_OK;
}

linnet_status port_take_input(const linnet_port *port, const linnet_tensor *given, bool needs_data,
                              tensor *taken, linnet_error *err) {
  if (take(port, given, taken, err) != LINNET_OK ||
      check_input(port, taken, needs_data, err) != LINNET_OK)
    return error_prefix(err, LINNET_ERROR_ARGUMENT, "input %s: ", quoted(port->name).chars);
  if (!taken->data) /* an empty input needs no memory, but steps may still work out addresses */
    taken->data = taken;
  return LINNET_OK;
}

static linnet_status check_distinct(const tensor *t, linnet_error *err) {
  for (int axis = 0; axis < t->info.rank; axis++)
    if (t->strides[axis] == 0 && t->info.dims[axis] > 1 && info_elements(&t->info) > 0)
      return error_set(err, LINNET_ERROR_ARGUMENT, "axis %d has a stride of 0", axis);
  return LINNET_OK;
}

linnet_status port_take_output(const linnet_port *port, const linnet_tensor *given, tensor *taken,
                               linnet_error *err) {
  if (take(port, given, taken, err) != LINNET_OK || check_distinct(taken, err) != LINNET_OK)
    return error_prefix(err, LINNET_ERROR_ARGUMENT, "output %s: ", quoted(port->name).chars);
  return LINNET_OK;
}

static range address_span(const tensor *t) {
  int64_t size = (int64_t)linnet_dtype_size(t->info.dtype);
  range span = {(int64_t)(uintptr_t)t->data, (int64_t)(uintptr_t)t->data + size};
  for (int axis = 0; axis < t->info.rank; axis++) {
    if (t->info.dims[axis] == 0)
      return (range){0, 0};
    int64_t reach = (t->info.dims[axis] - 1) * t->strides[axis] * size;
    *(reach < 0 ? &span.begin : &span.end) += reach;
  }
  return span;
}

linnet_status port_spans_init(port_spans *spans, const linnet_signature *ports, arena *a,
                              linnet_error *err) {
  int64_t count = (int64_t)ports->input_count + ports->output_count;
  TRY_NEW(spans->begins, a, count, err);
  TRY_NEW(spans->ends, a, count, err);
  TRY_NEW(spans->order, a, count, err);
  return LINNET_OK;
}

static void add_spans(const port_spans *spans, heap *h, const tensor *tensors, int first,
                      int count) {
  for (int i = 0; i < count; i++) {
    range span = tensors[i].data ? address_span(&tensors[i]) : (range){0, 0};
    spans->begins[first + i] = (uint64_t)span.begin;
    spans->ends[first + i] = (uint64_t)span.end;
    if (span.begin != span.end)
      h->indices[h->count++] = first + i;
  }
}

/* By rising address, a span overlaps one of the other side if it starts within the one of that side
   that has so far reached furthest. */
linnet_status ports_check_overlap(const port_spans *spans, const linnet_signature *ports,
                                  const tensor *inputs, const tensor *outputs, linnet_error *err) {
  heap h = {spans->begins, spans->order};
  add_spans(spans, &h, outputs, ports->input_count, ports->output_count);
  if (h.count == 0)
    return LINNET_OK;
  add_spans(spans, &h, inputs, 0, ports->input_count);
  int64_t furthest[2] = {-1, -1}; /* input and output */
  for (h = heap_arranged(h); h.count > 0;) {
    int64_t port = heap_pop(&h);
    bool is_output = port >= ports->input_count;
    int64_t own = furthest[is_output], other = furthest[!is_output];
    if (other >= 0 && spans->begins[port] < spans->ends[other])
      return error_set(err, LINNET_ERROR_ARGUMENT, "the buffer of output %s overlaps input %s",
                       quoted(ports->outputs[max_i64(port, other) - ports->input_count].name).chars,
                       quoted(ports->inputs[min_i64(port, other)].name).chars);
    if (own < 0 || spans->ends[port] > spans->ends[own])
      furthest[is_output] = port;
  }
  return LINNET_OK;
}
