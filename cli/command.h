/* Subcommands, and the options that they share. */
#ifndef LINNET_CLI_COMMAND_H
#define LINNET_CLI_COMMAND_H

#include "common/support.h"

/* An option with a choice of words holds the word's position among them, counted from 1. */
enum { RANGE_UNIT = 1, RANGE_SIGNED, RANGE_BYTES, RANGE_IMAGENET };
enum { NUMBERS_REAL = 1, NUMBERS_STORED };

/* The options that only ExecuteNetwork's command lines have. */
typedef struct arm_nn_options {
  word_list input_names, output_names, output_files;
  const char *shapes;
  double threshold_milliseconds;
  bool quantize, silent, draw, print_steps;
} arm_nn_options;

/* Everything that a command line can say. What it does not say is zero. */
typedef struct options {
  const char *model, *destination, *format;
  word_list inputs, shapes, tensors, backends, limits;
  const char *output_folder, *labels, *trace, *signature;
  int top, threads, runs;
  double seconds, timeout;
  bool packed, dynamic_inputs, map_file, memory;
  bool random, real, unoptimized, nodes, profile, json;
  const char *topic, *drawing;
  word_list mean, deviation;
  int range, fit, numbers, png_range;
  bool bgr, png, untimed;
  arm_nn_options arm_nn;
} options;

typedef struct command {
  const char *name, *summary;
  /* For the usage line. The words MODEL, OUT and WHAT at its start are required arguments. */
  const char *arguments;
  /* The long names of those that it takes, each between spaces; NULL for ExecuteNetwork's. */
  const char *options;
  const char *examples;
  void (*run)(const options *);
} command;

/* The options that make a session and its inputs. */
#define SESSION_OPTIONS                                                                            \
  " input random shape range mean std bgr fit numbers threads backends signature no-optimize map " \
  "timeout limit "

extern const command run_command, bench_command, inspect_command, verify_command, convert_command,
    devices_command, execute_network_command, generate_command;

extern const command *const commands[]; /* ends in NULL */

#endif
