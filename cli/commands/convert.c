/* linnet convert: saves a model in another format. */
#include "common/files.h"
#include "job.h"

#include <signal.h>
#include <strings.h>

static void convert(const options *o) {
  signal(SIGXFSZ, SIG_IGN); /* so that a limit on file sizes gives a message */
  linnet_model *model = load_model(o);
  const char *written = o->format ? o->format : extension_of(o->destination);
  if (strcasecmp(written, linnet_model_describe(model)->format) != 0)
    check_destination(o->destination);
  linnet_save_options settings = {.format = o->format, .packed = o->packed};
  linnet_error error;
  check(linnet_model_save(model, o->destination, &settings, &error), &error);
}

const command convert_command = {
    .name = "convert",
    .summary = "Save a model as .linnet or .armnn",
    .arguments = "MODEL OUT [OPTIONS]",
    .options = " format packed dynamic-inputs tensor no-optimize limit ",
    .examples = "  linnet convert model.onnx model.linnet\n"
                "  linnet convert model.tflite model.linnet --packed\n"
                "  linnet convert model.tflite model.armnn\n",
    .run = convert,
};
