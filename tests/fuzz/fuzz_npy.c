/* Reads any bytes with the command's .npy reader, and converts them as it would an input. */
#include <string.h>

#include "common/tensor.h"
#include "data/npy.h"
#include "exercise.h"

static void read_and_convert(void *file) {
  linnet_tensor read = npy_read(file);
  convert_tensor(&read, LINNET_INT8, (linnet_quantization){0.5F, 3});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const void *mark = memory_mark();
  content file = {"input.npy", memcpy(allocate(size + 1, 1), data, size), size};
  attempt(read_and_convert, &file);
  memory_release(mark);
  return 0;
}
