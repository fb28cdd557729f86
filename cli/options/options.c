/* The one table of options. Parsing, help, the manual page and completion all come from it. */
#include "options/options.h"

#include <string.h>

#define OPTION(name, letter, kind, member, argument, help)                                         \
  { name, letter, kind, offsetof(options, member), argument, help }
#define UNUSED(name, letter, kind, argument, help)                                                 \
  { name, letter, kind, 0, argument, help }

static const option_row rows[] = {
    OPTION("input", 'i', REPEATED, inputs, "[NAME=]FILE",
           "a picture, .npy, text or a folder; by name or in order"),
    OPTION("random", 0, FLAG, random, "", "seeded noise for each input that has no file"),
    OPTION("shape", 0, REPEATED, shapes, "[NAME=]AxB",
           "the shape of an input whose sizes are dynamic"),
    OPTION("range", 0, CHOICE, range, "0..1|-1..1|0..255|imagenet",
           "what the model wants a picture's pixels scaled to"),
    OPTION("mean", 0, COMMA_LIST, mean, "M[,M,M]", "subtract this from the pixels, after --range"),
    OPTION("std", 0, COMMA_LIST, deviation, "S[,S,S]", "then divide them by this"),
    OPTION("bgr", 0, FLAG, bgr, "", "the model wants blue, green, red"),
    OPTION("fit", 0, CHOICE, fit, "stretch|letterbox|cover",
           "for a picture of other proportions (default: stretch)"),
    OPTION("numbers", 0, CHOICE, numbers, "real|stored",
           "what a text file holds for a quantized input"),
    OPTION("output", 'o', TEXT, output_folder, "DIR", "write DIR/output_0.npy and so on"),
    OPTION("png", 0, FLAG, png, "", "also write image-shaped outputs as DIR/output_0.png"),
    OPTION("png-range", 0, CHOICE, png_range, "0..1|-1..1|0..255",
           "the values of black and white (default: the extremes)"),
    OPTION("real", 0, FLAG, real, "", "write quantized outputs as float32"),
    OPTION("tensor", 0, REPEATED, tensors, "NAME", "give an inner tensor as a further output"),
    OPTION("top", 0, WHOLE_NUMBER, top, "K", "show the K highest scores"),
    OPTION("labels", 0, TEXT, labels, "FILE", "the names of the classes, one on each line"),
    OPTION("runs", 0, WHOLE_NUMBER, runs, "N", "time exactly N runs"),
    OPTION("seconds", 0, SECONDS, seconds, "S", "time runs for this long (default: 1)"),
    OPTION("profile", 0, FLAG, profile, "", "list each step's kernel, time and floor"),
    OPTION("trace", 0, TEXT, trace, "FILE", "write the steps as a Chrome trace, for Perfetto"),
    OPTION("nodes", 0, FLAG, nodes, "", "list every node"),
    OPTION("memory", 0, FLAG, memory, "", "plan a run, and show the memory that it needs"),
    OPTION("draw", 0, TEXT, drawing, "FILE",
           "draw the graph as .dot, .svg, .png or .pdf; - is dot"),
    OPTION("no-times", 0, FLAG, untimed, "", "draw it without running it, and so without colours"),
    OPTION("format", 0, TEXT, format, "NAME", "linnet or armnn (default: the extension of OUT)"),
    OPTION("packed", 0, FLAG, packed, "", "store the weights as this CPU's kernels want them"),
    OPTION("dynamic-inputs", 0, FLAG, dynamic_inputs, "", "accept any sizes for the inputs"),
    OPTION("map", 0, FLAG, map_file, "", "map the model's file instead of reading it"),
    OPTION("threads", 't', WHOLE_NUMBER, threads, "N", "default: the cores that it may use"),
    OPTION("backends", 'b', COMMA_LIST, backends, "A,B", "by preference (default: cpu,reference)"),
    OPTION("signature", 0, TEXT, signature, "NAME", "a TFLite signature (default: the first)"),
    OPTION("no-optimize", 0, FLAG, unoptimized, "", "keep the graph as it was read"),
    OPTION("timeout", 0, SECONDS, timeout, "S", "give up on a load or a run that takes longer"),
    OPTION("limit", 0, REPEATED, limits, "NAME=N", "change a limit, such as memory_bytes=2e9"),
    OPTION("json", 0, FLAG, json, "", "print the results as JSON"),
    {0},
};

/* ExecuteNetwork's options, under Arm NN's names. */
static const option_row arm_nn_rows[] = {
    OPTION("model-path", 'm', TEXT, model, "FILE", "the model"),
    OPTION("compute", 'c', COMMA_LIST, backends, "A,B", "CpuAcc, CpuRef or GpuAcc, by preference"),
    OPTION("input-name", 'i', COMMA_LIST, arm_nn.input_names, "A,B", "the order of the inputs"),
    OPTION("output-name", 'o', COMMA_LIST, arm_nn.output_names, "A,B", "the outputs to give"),
    OPTION("input-tensor-data", 'd', COMMA_LIST, inputs, "FILE,FILE",
           "text or .npy inputs, in rotation (default: zeros)"),
    OPTION("input-tensor-shape", 's', TEXT, arm_nn.shapes, "A,B:C,D", "the inputs' shapes"),
    OPTION("write-outputs-to-file", 'w', COMMA_LIST, arm_nn.output_files, "FILE,FILE",
           "text or .npy outputs, in rotation"),
    OPTION("do-not-print-output", 'N', FLAG, arm_nn.silent, "", "leave the values out"),
    OPTION("quantize-input", 'q', FLAG, arm_nn.quantize, "", "text inputs are real values"),
    OPTION("dequantize-output", 'l', FLAG, real, "", "give outputs as real values"),
    OPTION("iterations", 'I', WHOLE_NUMBER, runs, "N", "the number of runs"),
    OPTION("threshold-time", 'r', AMOUNT_OR_ZERO, arm_nn.threshold_milliseconds, "MS",
           "fail if a run takes longer"),
    OPTION("event-based-profiling", 'e', FLAG, profile, "", "print each step's times as JSON"),
    OPTION("visualize-optimized-model", 'v', FLAG, arm_nn.draw, "",
           "write the graph beside the model, as .dot"),
    OPTION("print-intermediate-layers", 'p', FLAG, arm_nn.print_steps, "",
           "print each step's results as JSON"),
    OPTION("number-of-threads", 0, WHOLE_NUMBER_OR_ZERO, threads, "N", "0 is automatic"),
    UNUSED("model-format", 'f', IGNORED, "NAME", ""),
    UNUSED("input-type", 'y', IGNORED, "A,B", ""),
    UNUSED("output-type", 'z', IGNORED, "A,B", ""),
    UNUSED("enable-fast-math", 0, IGNORED, "", ""),
    UNUSED("infer-output-shape", 0, IGNORED, "", ""),
    UNUSED("allow-expanded-dims", 0, IGNORED, "", ""),
    UNUSED("import-inputs-if-aligned", 0, IGNORED, "", ""),
    UNUSED("reuse-buffers", 'R', IGNORED, "", ""),
    /* The argument of a refused option is the one value that it may have. */
    UNUSED("tflite-executor", 'T', REFUSED, "parser", "load Linnet's delegate into LiteRT"),
    UNUSED("subgraph-number", 'x', REFUSED, "0", "use 'linnet run --signature'"),
    UNUSED("thread-pool-size", 'P', REFUSED, "0", "runs follow one another"),
    UNUSED("tuning-level", 0, REFUSED, "0", "Linnet needs no tuning"),
    UNUSED("tuning-path", 0, REFUSED, "", "Linnet needs no tuning"),
    UNUSED("MLGOTuningFilePath", 0, REFUSED, "", "Linnet needs no tuning"),
    UNUSED("concurrent", 'n', REFUSED, "", "runs follow one another"),
    UNUSED("armnn-tflite-delegate", 'D', REFUSED, "", "load Linnet's delegate into LiteRT"),
    UNUSED("compare-output", 'C', REFUSED, "", "use 'linnet verify'"),
    UNUSED("compare-output-with-backend", 'B', REFUSED, "", "use 'linnet verify'"),
    UNUSED("compare-with-tflite", 'A', REFUSED, "", "use 'linnet verify'"),
    UNUSED("print-intermediate-layers-to-file", 'F', REFUSED, "", "use 'linnet run --tensor'"),
    UNUSED("output-network-details", 0, REFUSED, "", "use 'linnet inspect --nodes'"),
    UNUSED("output-network-details-only", 0, REFUSED, "", "use 'linnet inspect --nodes'"),
    UNUSED("fp16-turbo-mode", 0, REFUSED, "", "Linnet keeps the model's precision"),
    UNUSED("bf16-turbo-mode", 0, REFUSED, "", "Linnet keeps the model's precision"),
    UNUSED("parse-unsupported", 0, REFUSED, "", "register a custom operator"),
    UNUSED("dynamic-backends-path", 'b', REFUSED, "", "give a Linnet plug-in's path to -c"),
    UNUSED("save-cached-network", 0, REFUSED, "", "use 'linnet convert --packed'"),
    UNUSED("cached-network-filepath", 0, REFUSED, "", "use 'linnet convert --packed'"),
    UNUSED("enable-external-profiling", 'a', REFUSED, "", "use -e"),
    UNUSED("timeline-profiling", 0, REFUSED, "", "use -e"),
    {0},
};

static bool takes(const command *c, const option_row *row) {
  return !c->options || strstr(c->options, format(" %s ", row->name));
}

const option_row *next_option(const command *c, const option_row *previous) {
  const option_row *row = previous ? previous + 1 : c->options ? rows : arm_nn_rows;
  while (row->name && !takes(c, row))
    row++;
  return row->name ? row : NULL;
}

const option_row *next_listed_option(const command *c, const option_row *previous) {
  const option_row *row = next_option(c, previous);
  return row && (row->kind == IGNORED || row->kind == REFUSED) ? next_listed_option(c, row) : row;
}
