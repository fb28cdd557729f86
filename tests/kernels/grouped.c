/* Convolution in narrow groups against plain loops. */
#include "backends/cpu/kernels/grouped.h"

#include "backends/cpu/kernels/matrix.h"
#include "finish.h"

enum { MOST_TAPS = 9 };

/* Tap i lies i pixels on, and lines of windows are a pixel apart. */
static grouped_job random_job(size_t width, size_t channels, size_t pixels, size_t tap_count) {
  size_t line = (size_t)random_int(1, 20), reach = pixels + (pixels - 1) / line + tap_count - 1;
  ptrdiff_t step = (ptrdiff_t)(channels * sizeof(float)), offsets[MOST_TAPS];
  for (ptrdiff_t tap = 0; tap < MOST_TAPS; tap++)
    offsets[tap] = tap * step;
  return (grouped_job){.windows = {.first = guarded_floats(reach * channels, -1, 1),
                                   .count = pixels,
                                   .step = step,
                                   .line_length = line,
                                   .line_step = (ptrdiff_t)(line + 1) * step,
                                   .taps = guarded_copy(offsets, sizeof offsets),
                                   .tap_count = tap_count},
                       .weights = guarded_floats((channels + 15) * tap_count * width, -1, 1),
                       .channels = channels};
}

static double convolve(const grouped_job *job, size_t width, size_t lanes, size_t pixel,
                       size_t channel) {
  const matrix_rows *windows = &job->windows;
  const float *input =
      (const float *)windows->first + (pixel + pixel / windows->line_length) * job->channels;
  double sum = 0;
  for (size_t tap = 0; tap < windows->tap_count; tap++)
    for (size_t k = 0; k < width; k++)
      sum += (double)input[tap * job->channels + (channel ^ k)] *
             job->weights[((channel / lanes * windows->tap_count + tap) * width + k) * lanes +
                          (channel ^ k) % lanes];
  return sum;
}

void check_grouped(const cpu_isa *isa) {
  for (size_t i = 0, width = 2; i < GROUPED_WIDTHS && isa->grouped->by_width[i]; i++, width *= 2) {
    size_t channels = width * (size_t)random_int(1, 11), pixels = (size_t)random_int(1, 40);
    begin_case("%zu pixels of %zu channels in groups of %zu", pixels, channels, width);
    finish_case result = random_finish(pixels, channels);
    grouped_job job = random_job(width, channels, pixels, (size_t)random_int(1, MOST_TAPS));
    job.finish = result.finish;
    for (size_t pixel = 0; pixel < pixels; pixel++)
      for (size_t channel = 0; channel < channels; channel++)
        expect_sum(&result, pixel, channel,
                   convolve(&job, width, isa->matrix->lanes, pixel, channel));
    isa->grouped->by_width[i](&job);
    expect_finished(&result, 1e-5F);
  }
}

void bench_grouped(const cpu_isa *isa) {
  enum { CHANNELS = 48, PIXELS = 96 };
  for (size_t i = 0, width = 2; i < GROUPED_WIDTHS && isa->grouped->by_width[i]; i++, width *= 2) {
    grouped_job job = random_job(width, CHANNELS, PIXELS, MOST_TAPS);
    job.finish = (float_finish){guarded_floats(PIXELS * CHANNELS, 0, 1), CHANNELS, .high = 6};
    BENCH ((double)(PIXELS * CHANNELS * MOST_TAPS * width), "groups of %zu", width)
      isa->grouped->by_width[i](&job);
  }
}
