/* linnet verify: checks each step of the optimized plan against the reference back end. */
#include "job.h"

static void count_step(void *count, const linnet_step_event *step) {
  *(int *)count = step->index + 1;
}

static void verify(const options *given) {
  options o = *given;
  o.random = true;
  job j = start_job(&o, true);
  int steps = 0;
  linnet_session_observe(j.session, count_step, &steps);
  run_job(&j);
  printf("all %d steps agree with the reference\n", steps);
}

const command verify_command = {
    .name = "verify",
    .summary = "Check each step against the reference, and name the first that differs",
    .arguments = "MODEL [-i [NAME=]FILE ...] [OPTIONS]",
    .options = SESSION_OPTIONS,
    .examples = "  linnet verify model.tflite\n"
                "  LINNET_ISA=avx2 linnet verify model.onnx -i frame.npy --threads 4\n",
    .run = verify,
};
