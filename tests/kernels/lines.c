/* Functions of lines, in both directions, against sums in double precision. */
#include "backends/cpu/kernels/lines.h"

#include <math.h>

#include "harness.h"

static ptrdiff_t place_of(const line_job *job, ptrdiff_t step, size_t line, size_t place) {
  return (ptrdiff_t)(job->along ? line : place) * step + (ptrdiff_t)(job->along ? place : line);
}

static double input_at(const line_job *job, size_t line, size_t place) {
  return job->input[place_of(job, job->input_step, line, place)];
}

static size_t extreme_place(const line_job *job, size_t line, double sign) {
  size_t best = 0;
  for (size_t place = 1; place < job->length; place++) {
    double x = sign * input_at(job, line, place), held = sign * input_at(job, line, best);
    if (x > held || (isnan(x) && !isnan(held)) || (job->last_index && x == held))
      best = place;
  }
  return best;
}

static void expect_reduction(const line_job *job, size_t line) {
  line_function function = job->function;
  size_t place = extreme_place(job, line, function == LINE_MIN || function == LINE_ARGMIN ? -1 : 1);
  if (function >= LINE_ARGMIN) {
    expect_true(((int64_t *)job->output)[line] == (int64_t)place);
    return;
  }
  double sum = 0, product = 1;
  for (size_t i = 0; i < job->length; i++) {
    sum += input_at(job, line, i) * job->factor;
    product *= input_at(job, line, i);
  }
  double expected = function == LINE_SUM       ? sum
                    : function == LINE_PRODUCT ? product
                                               : input_at(job, line, place);
  expect_floats((float *)job->output + line, &(float){(float)expected}, 1, 1e-5F);
}

static void expect_line(const line_job *job, size_t line) {
  double length = (double)job->length, mean = 0, squares = 0, exponentials = 0;
  for (size_t i = 0; job->function == LINE_STANDARDIZE && i < job->length; i++)
    mean += input_at(job, line, i) / length;
  for (size_t i = 0; i < job->length; i++) {
    squares += pow(input_at(job, line, i) - mean, 2);
    exponentials += exp(input_at(job, line, i) * job->factor);
  }
  double spread = sqrt(job->function == LINE_L2 ? fmax(squares, job->epsilon)
                                                : squares / length + job->epsilon);
  for (size_t i = 0; i < job->length; i++) {
    double x = input_at(job, line, i), logarithm = x * job->factor - log(exponentials);
    double y = job->function == LINE_SOFTMAX       ? exp(logarithm)
               : job->function == LINE_LOG_SOFTMAX ? logarithm
                                                   : (x - mean) / spread;
    y *= job->sums ? job->sums[line] : 1;
    y *= job->scale ? job->scale[job->per_line ? line : i] : 1;
    y += job->bias ? job->bias[job->per_line ? line : i] : 0;
    expect_floats((float *)job->output + place_of(job, job->output_step, line, i),
                  &(float){(float)y}, 1, 5e-6F);
  }
}

static line_job make_job(line_function function, bool along, size_t count, size_t length, int gap) {
  ptrdiff_t step = (ptrdiff_t)(along ? length : count) + gap;
  line_job job = {function,           along,
                  .count = count,     .length = length,
                  .input_step = step, .output_step = step,
                  .factor = 0.75F,    .epsilon = 0.01F};
  size_t size = (size_t)place_of(&job, step, count - 1, length - 1) + 1;
  job.input = guarded_floats(size, function == LINE_PRODUCT ? 0.9F : -1, 1.1F);
  job.output = guarded_floats(function >= LINE_SOFTMAX  ? size
                              : function >= LINE_ARGMIN ? 2 * count
                                                        : count,
                              0, 0);
  return job;
}

static void check_function(const cpu_isa *isa, line_function function, bool along) {
  int shape = random_int(0, 7);
  size_t count = (size_t)random_int(1, shape == 0 ? 300 : shape == 1 ? 3 : 20);
  size_t length = (size_t)random_int(1, shape == 0 ? 9 : shape == 1 ? 2500 : 90);
  begin_case("function %d, along %d: %zu lines of %zu", function, along, count, length);
  line_job job = make_job(function, along, count, length, random_int(0, 2));
  job.last_index = job.per_line = random_int(0, 1);
  if (function >= LINE_STANDARDIZE) {
    job.scale = random_int(0, 1) ? guarded_floats(job.per_line ? count : length, -1, 1) : NULL;
    job.bias = random_int(0, 1) ? guarded_floats(job.per_line ? count : length, -1, 1) : NULL;
  }
  float *first_line = (float *)job.input;
  if (function >= LINE_MIN && function <= LINE_ARGMAX) {
    float odd = function >= LINE_ARGMIN && job.last_index ? 2 : NAN;
    for (int i = 0; i < 2; i++)
      first_line[place_of(&job, job.input_step, 0, (size_t)random_int(0, (int)length - 1))] = odd;
  }
  job.sums = function == LINE_SOFTMAX && random_int(0, 1) ? guarded_floats(count, 0, 0) : NULL;
  isa->lines->run(&job);
  for (size_t line = 0; line < count; line++)
    (function >= LINE_SOFTMAX ? expect_line : expect_reduction)(&job, line);
}

static void check_running(const cpu_isa *isa, bool multiplies, bool backwards) {
  size_t count = (size_t)random_int(1, 300), length = (size_t)random_int(1, 9);
  begin_case("running totals of %zu lines of %zu", count, length);
  size_t start = backwards ? (length - 1) * count : 0;
  running_job job = {guarded_floats(count * length, -2, 2) + start,
                     guarded_floats(count * length, 0, 0) + start,
                     count,
                     length,
                     backwards ? -(ptrdiff_t)count : (ptrdiff_t)count,
                     multiplies};
  isa->lines->cumulate(&job);
  for (ptrdiff_t line = 0; line < (ptrdiff_t)count; line++) {
    double total = multiplies;
    for (ptrdiff_t place = 0, at = line; place < (ptrdiff_t)length; place++, at += job.step) {
      total = multiplies ? total * job.input[at] : total + job.input[at];
      expect_floats(job.output + at, &(float){(float)total}, 1, 0);
    }
  }
}

void check_lines(const cpu_isa *isa) {
  check_running(isa, random_int(0, 1), random_int(0, 1));
  for (line_function function = 0; function < LINE_FUNCTION_COUNT; function++) {
    check_function(isa, function, true);
    check_function(isa, function, false);
  }
}

static void bench_function(const cpu_isa *isa, const char *name, line_function function, bool along,
                           size_t count, size_t length) {
  line_job job = make_job(function, along, count, length, 0);
  BENCH ((double)(count * length), "%s of %zu lines of %zu", name, count, length)
    isa->lines->run(&job);
}

void bench_lines(const cpu_isa *isa) {
  bench_function(isa, "softmax", LINE_SOFTMAX, true, 48, 128);
  bench_function(isa, "softmax", LINE_SOFTMAX, true, 48, 512);
  bench_function(isa, "softmax across", LINE_SOFTMAX, false, 48, 128);
  bench_function(isa, "standardization", LINE_STANDARDIZE, true, 128, 384);
  bench_function(isa, "sum across", LINE_SUM, false, 96, 784);
  bench_function(isa, "maximum across", LINE_MAX, false, 512, 128);
}
