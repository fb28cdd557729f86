/* Each depthwise kernel against plain loops. */
#include "backends/cpu/kernels/depthwise_sweep.h"

#include "finish.h"

static double convolve(const depthwise_job *job, ptrdiff_t y, ptrdiff_t x, ptrdiff_t channel) {
  ptrdiff_t taps = job->y.taps * job->x.taps, place = channel % DEPTHWISE_GROUP;
  double sum = 0;
  for (ptrdiff_t tap = 0; tap < taps; tap++) {
    ptrdiff_t row = job->y.first + y * job->y.stride + tap / job->x.taps * job->y.dilation;
    ptrdiff_t column = job->x.first + x * job->x.stride + tap % job->x.taps * job->x.dilation;
    if (row >= 0 && row < job->y.size && column >= 0 && column < job->x.size)
      sum += (double)job->input[row * job->y.step + column * job->x.step + channel] *
             job->weights[(channel - place) * taps + tap * DEPTHWISE_GROUP + place];
  }
  return sum;
}

static void fill_operands(depthwise_job *job) {
  job->y.step = job->x.size * job->x.step;
  size_t pixels = (size_t)(job->y.size * job->x.size);
  size_t groups = (job->channels + DEPTHWISE_GROUP - 1) / DEPTHWISE_GROUP;
  job->input = guarded_floats(strided_size(pixels, job->x.step, job->channels), -1, 1);
  job->weights =
      guarded_floats(groups * (size_t)(job->y.taps * job->x.taps) * DEPTHWISE_GROUP, -1, 1);
  job->output_row_step = job->x.outputs * job->finish.output_step;
  job->residual_row_step = job->x.outputs * job->finish.residual_step;
}

static depthwise_axis random_axis(int most_outputs, int taps, int stride, int dilation) {
  int outputs = random_int(1, most_outputs);
  return (depthwise_axis){.size = random_int(1, outputs * stride + taps),
                          .first = random_int(-4, 2),
                          .taps = taps,
                          .stride = stride,
                          .dilation = dilation,
                          .outputs = outputs};
}

static void check_kernel(depthwise_function *kernel, depthwise_axis y, depthwise_axis x) {
  int channels = random_int(1, 40);
  begin_case("%tdx%td taps, stride %td, dilation %td: %tdx%td pixels of %d channels", y.taps,
             x.taps, x.stride, x.dilation, y.outputs, x.outputs, channels);
  finish_case result = random_finish((size_t)(y.outputs * x.outputs), (size_t)channels);
  x.step = channels + random_int(0, 2);
  depthwise_job job = {.y = y, .x = x, .channels = (size_t)channels, .finish = result.finish};
  job.prefetches = random_int(0, 1);
  fill_operands(&job);
  for (ptrdiff_t pixel = 0; pixel < y.outputs * x.outputs; pixel++)
    for (int channel = 0; channel < channels; channel++)
      expect_sum(&result, (size_t)pixel, (size_t)channel,
                 convolve(&job, pixel / x.outputs, pixel % x.outputs, channel));
  kernel(&job);
  expect_finished(&result, 1e-5F);
}

static void check_channel_blocks(const cpu_isa *isa, int taps, int stride, int dilation) {
  check_kernel(isa->depthwise->choose(taps, stride, dilation),
               random_axis(3, random_int(1, 4), random_int(1, 3), random_int(1, 3)),
               random_axis(27, taps, stride, dilation));
}

void check_depthwise(const cpu_isa *isa) {
  for (int taps = 3; taps <= 7; taps += 2)
    for (int stride = 1; stride <= 2; stride++)
      check_channel_blocks(isa, taps, stride, 1);
  check_channel_blocks(isa, random_int(1, 9), random_int(1, 3), random_int(1, 3));
}

void check_depthwise_sweep(const cpu_isa *isa) {
  for (int taps = 3; taps <= 7 && isa->depthwise_sweep->choose; taps += 2)
    for (int stride = 1; stride <= (taps < 7 ? 2 : 1); stride++)
      check_kernel(isa->depthwise_sweep->choose(taps, stride), random_axis(7, taps, stride, 1),
                   random_axis(8, taps, stride, 1));
}

static void bench_kernel(depthwise_function *kernel, int taps, int stride, int side, int channels) {
  depthwise_axis axis = {side * stride, channels, -taps / 2, taps, stride, 1, side};
  depthwise_job job = {.y = axis, .x = axis, .channels = (size_t)channels};
  job.finish = (float_finish){.output = guarded_floats((size_t)(side * side) * job.channels, 0, 0),
                              .output_step = channels,
                              .bias = guarded_floats(job.channels, -1, 1),
                              .high = 6};
  fill_operands(&job);
  BENCH (taps *taps *side *side *channels, "%dx%d, stride %d: %d x %d x %d", taps, taps, stride,
         side, side, channels)
    kernel(&job);
}

static void bench_window(depthwise_function *kernel, int taps, int stride) {
  bench_kernel(kernel, taps, stride, 56 / stride, 16);
  bench_kernel(kernel, taps, stride, 32, 24);
  bench_kernel(kernel, taps, stride, 14, 144);
  bench_kernel(kernel, taps, stride, 7, 240);
}

void bench_depthwise(const cpu_isa *isa) {
  bench_peak(isa);
  bench_set_peak(bench_rate());
  for (int taps = 3; taps <= 5; taps += 2)
    for (int stride = 1; stride <= 2; stride++)
      bench_window(isa->depthwise->choose(taps, stride, 1), taps, stride);
}

void bench_depthwise_sweep(const cpu_isa *isa) {
  bench_peak(isa);
  bench_set_peak(bench_rate());
  for (int taps = 3; taps <= 7 && isa->depthwise_sweep->choose; taps += 2)
    for (int stride = 1; stride <= (taps < 7 ? 2 : 1); stride++)
      bench_window(isa->depthwise_sweep->choose(taps, stride), taps, stride);
}
