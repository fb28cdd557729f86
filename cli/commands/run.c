/* linnet run: one inference, or one for each file of a folder, with the outputs shown or saved. */
#include "common/files.h"
#include "common/json.h"
#include "common/text.h"
#include "data/batch.h"
#include "data/outputs.h"
#include "data/scores.h"

static void run_once(job *j, const word_list *lines) {
  const options *o = j->options;
  for (int i = 0; i < j->signature->input_count; i++)
    j->inputs[i] = make_input(j, i, j->paths[i]);
  double seconds = run_job(j);
  if (o->output_folder)
    save_outputs(j, o->output_folder);
  word_list labels = matching_labels(j, lines);
  if (o->json)
    json_open(NULL, '{');
  show_outputs(j, &labels);
  if (o->json)
    json_close('}');
  note("loaded in %s, ran in %s", seconds_text(j->load_seconds), seconds_text(seconds));
}

static void run(const options *o) {
  if ((o->png || o->png_range) && !o->output_folder)
    fail_usage("--png needs -o DIR");
  word_list lines = o->labels ? read_labels(o->labels) : (word_list){0};
  job j = open_job(o, false);
  assign_inputs(&j);
  bool has_folder = false;
  for (int i = 0; i < j.signature->input_count; i++)
    has_folder |= j.paths[i] && is_folder(j.paths[i]);
  (has_folder ? run_folders : run_once)(&j, &lines);
}

const command run_command = {
    .name = "run",
    .summary = "Run a model on pictures, arrays or folders, and show or save its outputs",
    .arguments = "MODEL (-i [NAME=]FILE ... | --random) [OPTIONS]",
    .options = SESSION_OPTIONS "output png png-range real tensor top labels json ",
    .examples = "  linnet run classifier.tflite -i photo.jpg --top 3 --labels labels.txt\n"
                "  linnet run resnet.onnx -i photos/ --range imagenet --fit cover --top 1 --json\n"
                "  linnet run segmenter.tflite -i photo.png --range -1..1 -o results --png\n"
                "  linnet run speech.onnx -i audio=samples.txt -i state=state.npy -o results\n"
                "  linnet run encoder.onnx --random --shape tokens=1x128\n",
    .run = run,
};
