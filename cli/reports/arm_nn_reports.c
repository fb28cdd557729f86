/* Tensors and profiles in the forms that Arm NN prints. */
#include "reports/arm_nn_reports.h"

#include "common/json.h"
#include "common/tensor.h"
#include "common/text.h"

#include <inttypes.h>
#include <math.h>

static linnet_tensor as_stored(linnet_tensor tensor) {
  tensor.info.quantization = (linnet_quantization){0};
  return tensor;
}

void write_tensor_text(FILE *out, const char *name, const linnet_tensor *tensor,
                       const char *float_pattern) {
  linnet_tensor stored = as_stored(*tensor);
  const char *pattern = is_floating(stored.info.dtype) ? float_pattern : "%.0f ";
  fprintf(out, "%s: ", printable(name));
  for (int64_t i = 0, count = element_count(&stored.info); i < count; i++) {
    if (stored.info.dtype == LINNET_INT64)
      fprintf(out, "%" PRId64 " ", ((const int64_t *)stored.data)[i]);
    else
      fprintf(out, pattern, linnet_tensor_get(&stored, i));
  }
}

static void print_result(int step, int slot, const char *name, const linnet_tensor *tensor) {
  json_open(NULL, '{');
  json_number("layerGuid", step);
  json_string("layerName", name);
  json_number("outputSlot", slot);
  json_open("shape", '[');
  for (int axis = 0; axis < tensor->info.rank; axis++)
    json_number(NULL, tensor->info.dims[axis]);
  json_close(']');
  double least = NAN, most = NAN;
  int64_t count = element_count(&tensor->info);
  for (int64_t i = 0; i < count; i++) {
    least = fmin(least, linnet_tensor_get(tensor, i));
    most = fmax(most, linnet_tensor_get(tensor, i));
  }
  json_number("min", least);
  json_number("max", most);
  json_open("data", '[');
  for (int64_t i = 0; i < count; i++)
    json_element(NULL, tensor, i);
  json_close(']');
  json_close('}');
}

void print_step_results(const linnet_step_event *event) {
  const void *mark = memory_mark();
  for (int slot = 0; slot < event->output_count; slot++) {
    linnet_tensor result = as_stored(dense_copy(&event->outputs[slot]));
    print_result(event->index, slot, event->output_names[slot], &result);
  }
  memory_release(mark);
}

void add_time(timeline *t, double seconds) {
  t->seconds = grow(t->seconds, t->count, sizeof *t->seconds);
  t->seconds[t->count++] = seconds;
}

/* Leaves the event open, for those within it. */
static void open_event(const timeline *t, int id) {
  json_open(format("%s_#%d", t->label, id), '{');
  json_string("type", "Event");
  json_open(format("Wall clock time_#%d", id), '{');
  json_string("type", "Measurement");
  json_open("raw", '[');
  for (int i = 0; i < t->count; i++)
    json_number(NULL, (float)(t->seconds[i] * 1e6));
  json_close(']');
  json_string("unit", "us");
  json_close('}');
}

void print_event_profile(const timeline *whole, const timeline *steps, int step_count) {
  timeline execution = *whole;
  execution.label = "Execute";
  json_open(NULL, '{');
  json_open("ArmNN", '{');
  open_event(whole, 1);
  open_event(&execution, 2);
  for (int i = 0; i < step_count; i++) {
    open_event(&steps[i], 3 + i);
    json_close('}');
  }
  for (int depth = 0; depth < 4; depth++)
    json_close('}');
}
