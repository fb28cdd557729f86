/* Each function is a few passes over a block of lines. A pass is written for both directions, so
 * that the functions need not be. What they know of each line is kept in small arrays. */
#include "backends/cpu/kernels/lines.h"

#include "backends/cpu/simd/doubles.h"
#include "backends/cpu/simd/functions.h"

enum {
  MOST_LINES = 256,      /* in a block */
  BLOCK_ELEMENTS = 4096, /* that stay in L1 from one pass to the next */
  CHAINS = 4,            /* of additions that overlap */
  RUN = 32 * CHAINS,     /* terms of a lane are summed apart in runs, which limits the error */
};

/* What a fold combines, given the line's center c. */
typedef enum term {
  TERM_PLAIN,
  TERM_SQUARE, /* (x - c)^2 */
  TERM_EXP,    /* exp((x - c) * factor) */
  TERM_STORED_EXP,
  TERM_PLACE, /* factor * the index, where x is c or NaN */
} term;

typedef enum combiner { BY_SUM, BY_PRODUCT, BY_MIN, BY_MAX, BY_MAX_OF_NUMBERS } combiner;

typedef struct fold {
  term term;
  combiner by;
} fold;

SIMD_INLINE vfloat neutral(combiner by) {
  return vfloat_splat(by == BY_SUM       ? 0
                      : by == BY_PRODUCT ? 1
                      : by == BY_MIN     ? INFINITY
                                         : -INFINITY);
}

SIMD_INLINE vfloat combine(combiner by, vfloat a, vfloat b) {
  switch (by) {
  case BY_SUM: return a + b;
  case BY_PRODUCT: return a * b;
  case BY_MIN: return vfloat_minimum(a, b);
  case BY_MAX: return vfloat_maximum(a, b);
  default: return vfloat_max(a, b);
  }
}

SIMD_INLINE float combine_lanes(combiner by, vfloat v) {
  if (LANES > 8)
    v = combine(by, v, SWAP_LANES(v, 8));
  if (LANES > 4)
    v = combine(by, v, SWAP_LANES(v, 4));
  v = combine(by, v, SWAP_LANES(v, 2));
  return combine(by, v, SWAP_LANES(v, 1))[0];
}

/* Vectors of terms that go into the same lanes of a total. */
typedef struct strand {
  const float *input;
  float *output;
  ptrdiff_t input_step, output_step;
  size_t width; /* lanes in use */
  vfloat center, factor, place;
  float place_step;
} strand;

SIMD_INLINE vfloat next_term(term kind, strand *s) {
  vfloat x = vfloat_load_upto(s->input, s->width), offset = x - s->center;
  if (kind == TERM_SQUARE)
    x = offset * offset;
  else if (kind == TERM_EXP || kind == TERM_STORED_EXP)
    x = vfloat_exp2(offset * (s->factor * LOG2_E));
  else if (kind == TERM_PLACE)
    x = vfloat_select((x == s->center) | (x != x), s->place * s->factor, vfloat_splat(-INFINITY));
  if (kind == TERM_STORED_EXP) {
    vfloat_store_upto(s->output, x, s->width);
    s->output += s->output_step;
  }
  s->input += s->input_step;
  s->place += s->place_step;
  return x;
}

SIMD_INLINE vfloat fold_run(fold f, strand *s, size_t count) {
  vfloat totals[CHAINS];
  UNROLL
  for (int chain = 0; chain < CHAINS; chain++)
    totals[chain] = neutral(f.by);
  for (; count >= CHAINS; count -= CHAINS) {
    UNROLL
    for (int chain = 0; chain < CHAINS; chain++)
      totals[chain] = combine(f.by, totals[chain], next_term(f.term, s));
  }
  for (; count > 0; count--)
    totals[0] = combine(f.by, totals[0], next_term(f.term, s));
  return combine(f.by, combine(f.by, totals[0], totals[1]), combine(f.by, totals[2], totals[3]));
}

SIMD_INLINE size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

SIMD_INLINE strand strand_at(const line_job *job, size_t steps, size_t offset) {
  return (strand){.input = job->input + (ptrdiff_t)steps * job->input_step + offset,
                  .output = (float *)job->output + (ptrdiff_t)steps * job->output_step + offset,
                  .width = LANES,
                  .factor = vfloat_splat(job->factor)};
}

SIMD_INLINE void fold_along(const line_job *job, fold f, const float *centers, float *totals) {
  size_t whole = job->length / LANES, rest = job->length % LANES;
  for (size_t line = 0; line < job->count; line++) {
    strand s = strand_at(job, line, 0);
    s.input_step = s.output_step = LANES;
    s.center = vfloat_splat(centers ? centers[line] : 0);
    s.place = vint_to_float(vint_lane_indices());
    s.place_step = LANES;
    vfloat total = neutral(f.by);
    for (size_t done = 0; done < whole; done += RUN)
      total = combine(f.by, total, fold_run(f, &s, smaller(whole - done, RUN)));
    if (rest > 0) {
      s.width = rest;
      total = vfloat_select(vint_lane_indices() < (int32_t)rest,
                            combine(f.by, total, next_term(f.term, &s)), total);
    }
    totals[line] = combine_lanes(f.by, total);
  }
}

SIMD_INLINE void fold_across(const line_job *job, fold f, const float *centers, float *totals) {
  for (size_t done = 0; done < job->length; done += RUN) {
    size_t count = smaller(job->length - done, RUN);
    for (size_t line = 0; line < job->count; line += LANES) {
      strand s = strand_at(job, done, line);
      s.input_step = job->input_step;
      s.output_step = job->output_step;
      s.center = centers ? vfloat_load(centers + line) : (vfloat){0};
      s.place = vfloat_splat((float)done);
      s.place_step = 1;
      vfloat total;
      if (line + LANES <= job->count) {
        total = fold_run(f, &s, count);
      } else {
        s.width = job->count % LANES;
        total = fold_run(f, &s, count);
      }
      vfloat_store(totals + line, done ? combine(f.by, vfloat_load(totals + line), total) : total);
    }
  }
}

/* The passes that several functions share are compiled once. */
#define FOLD(name, term, by)                                                                       \
  static void name(const line_job *job, const float *centers, float *totals) {                     \
    if (job->along) {                                                                              \
      vfloat_store(totals + (job->count - 1) / LANES * LANES, vfloat_splat(1));                    \
      fold_along(job, (fold){term, by}, centers, totals);                                          \
    } else {                                                                                       \
      fold_across(job, (fold){term, by}, centers, totals);                                         \
    }                                                                                              \
  }

FOLD(find_sums, TERM_PLAIN, BY_SUM)
FOLD(find_products, TERM_PLAIN, BY_PRODUCT)
FOLD(find_minima, TERM_PLAIN, BY_MIN)
FOLD(find_maxima, TERM_PLAIN, BY_MAX)
FOLD(find_greatest_numbers, TERM_PLAIN, BY_MAX_OF_NUMBERS)
FOLD(find_places, TERM_PLACE, BY_MAX_OF_NUMBERS)
FOLD(sum_squares, TERM_SQUARE, BY_SUM)
FOLD(sum_exponentials, TERM_EXP, BY_SUM)
FOLD(store_exponentials, TERM_STORED_EXP, BY_SUM)

/* The last pass gives (x - center) * factor + offset, with those three for each line. */
typedef struct mapping {
  float centers[MOST_LINES], factors[MOST_LINES], offsets[MOST_LINES];
} mapping;

SIMD_INLINE void map_along(const line_job *job, const mapping *m, const float *scale,
                           const float *bias) {
  size_t length = job->length;
  for (size_t line = 0; line < job->count; line++) {
    strand s = strand_at(job, line, 0);
    vfloat center = vfloat_splat(m->centers[line]), factor = vfloat_splat(m->factors[line]);
    vfloat offset = vfloat_splat(m->offsets[line]);
    for (size_t place = 0; place < length; place += LANES) {
      size_t left = length - place;
      vfloat y = vfloat_fma(vfloat_load_upto(s.input + place, left) - center, factor, offset);
      if (scale)
        y *= vfloat_load_upto(scale + place, left);
      if (bias)
        y += vfloat_load_upto(bias + place, left);
      vfloat_store_upto(s.output + place, y, left);
    }
  }
}

SIMD_INLINE void map_across(const line_job *job, const mapping *m, const float *scale,
                            const float *bias) {
  size_t count = job->count;
  for (size_t place = 0; place < job->length; place++) {
    strand s = strand_at(job, place, 0);
    for (size_t line = 0; line < count; line += LANES) {
      vfloat x = vfloat_load_upto(s.input + line, count - line) - vfloat_load(m->centers + line);
      vfloat y = vfloat_fma(x, vfloat_load(m->factors + line), vfloat_load(m->offsets + line));
      if (scale)
        y *= scale[place];
      if (bias)
        y += bias[place];
      vfloat_store_upto(s.output + line, y, count - line);
    }
  }
}

static void map(const line_job *job, const mapping *m) {
  const float *scale = job->per_line ? NULL : job->scale, *bias = job->per_line ? NULL : job->bias;
  if (!job->along)
    map_across(job, m, scale, bias);
  else if (!scale && !bias)
    map_along(job, m, NULL, NULL);
  else
    map_along(job, m, scale, bias);
}

/* The functions, on one block */

static void reduce(const line_job *job) {
  float totals[MOST_LINES];
  (job->function == LINE_SUM       ? find_sums
   : job->function == LINE_PRODUCT ? find_products
   : job->function == LINE_MIN     ? find_minima
                                   : find_maxima)(job, NULL, totals);
  float factor = job->function == LINE_SUM ? job->factor : 1;
  for (size_t line = 0; line < job->count; line += LANES)
    vfloat_store_upto((float *)job->output + line, vfloat_load(totals + line) * factor,
                      job->count - line);
}

/* The first of the places that hold the extreme is the greatest of their negated indices. */
static void find_extreme(const line_job *job) {
  float extremes[MOST_LINES], places[MOST_LINES];
  (job->function == LINE_ARGMIN ? find_minima : find_maxima)(job, NULL, extremes);
  line_job search = *job;
  search.factor = job->last_index ? 1 : -1;
  find_places(&search, extremes, places);
  for (size_t line = 0; line < job->count; line++)
    ((int64_t *)job->output)[line] = (int64_t)fabsf(places[line]);
}

/* A line that is all minus infinity becomes zeros, and its sum is given as 1. */
static void undivided_softmax(const line_job *job) {
  float centers[MOST_LINES], sums[MOST_LINES];
  find_greatest_numbers(job, NULL, centers);
  for (size_t line = 0; line < job->count; line++)
    centers[line] = centers[line] == -INFINITY ? 0 : centers[line];
  store_exponentials(job, centers, sums);
  for (size_t line = 0; line < job->count; line++)
    job->sums[line] = sums[line] == 0 ? 1 : sums[line];
}

static void softmax(const line_job *job) {
  mapping m;
  float sums[MOST_LINES];
  bool is_log = job->function == LINE_LOG_SOFTMAX;
  find_greatest_numbers(job, NULL, m.centers);
  (is_log ? sum_exponentials : store_exponentials)(job, m.centers, sums);
  for (size_t line = 0; line < job->count; line += LANES) {
    vfloat sum = vfloat_load(sums + line);
    vfloat_store(m.factors + line, is_log ? vfloat_splat(job->factor) : 1 / sum);
    vfloat_store(m.offsets + line, is_log ? -vfloat_log(sum) : (vfloat){0});
    if (!is_log)
      vfloat_store(m.centers + line, (vfloat){0});
  }
  line_job last = *job;
  if (!is_log) {
    last.input = job->output;
    last.input_step = job->output_step;
  }
  map(&last, &m);
}

/* The variance is taken about the mean, in a pass of its own, so a large mean does not drown it. */
static void normalize(const line_job *job) {
  mapping m;
  float length = (float)job->length;
  bool is_centered = job->function == LINE_STANDARDIZE;
  if (is_centered)
    find_sums(job, NULL, m.centers);
  for (size_t line = 0; line < job->count; line += LANES)
    vfloat_store(m.centers + line,
                 is_centered ? vfloat_load(m.centers + line) / length : (vfloat){0});
  sum_squares(job, m.centers, m.factors);
  for (size_t line = 0; line < job->count; line += LANES) {
    vfloat squares = vfloat_load(m.factors + line), offset = {0};
    vfloat factor = 1 / vfloat_sqrt(job->function == LINE_L2 ? at_least(job->epsilon, squares)
                                                             : squares / length + job->epsilon);
    if (job->per_line && job->scale)
      factor *= vfloat_load_upto(job->scale + line, job->count - line);
    if (job->per_line && job->bias)
      offset = vfloat_load_upto(job->bias + line, job->count - line);
    vfloat_store(m.factors + line, factor);
    vfloat_store(m.offsets + line, offset);
  }
  map(job, &m);
}

static void run_block(const line_job *job) {
  if (job->function >= LINE_STANDARDIZE)
    normalize(job);
  else if (job->function >= LINE_SOFTMAX)
    (job->sums ? undivided_softmax : softmax)(job);
  else if (job->function >= LINE_ARGMIN)
    find_extreme(job);
  else
    reduce(job);
}

static void run(const line_job *job) {
  bool along = job->along;
  line_function function = job->function;
  size_t size = along ? smaller(BLOCK_ELEMENTS / job->length + 1, MOST_LINES) : MOST_LINES;
  if (job->count <= size) {
    run_block(job);
    return;
  }
  bool is_index = function == LINE_ARGMIN || function == LINE_ARGMAX;
  ptrdiff_t output_step = function >= LINE_SOFTMAX && along ? job->output_step : is_index ? 2 : 1;
  for (size_t first = 0; first < job->count; first += size) {
    line_job block = *job;
    block.count = smaller(job->count - first, size);
    block.input += (ptrdiff_t)first * (along ? job->input_step : 1);
    block.output = (float *)job->output + (ptrdiff_t)first * output_step;
    block.sums = job->sums ? job->sums + first : NULL;
    block.scale = job->scale && job->per_line ? job->scale + first : job->scale;
    block.bias = job->bias && job->per_line ? job->bias + first : job->bias;
    run_block(&block);
  }
}

static void cumulate(const running_job *given) {
  const running_job job = *given;
  for (size_t first = 0; first < job.count; first += MOST_LINES) {
    size_t count = smaller(job.count - first, MOST_LINES);
    vdoubles totals[MOST_LINES / LANES];
    for (ptrdiff_t place = 0; place < (ptrdiff_t)job.length; place++) {
      ptrdiff_t start = place * job.step + (ptrdiff_t)first;
      for (size_t line = 0; line < count; line += LANES) {
        vdoubles total =
            vfloat_to_doubles(vfloat_load_upto(job.input + start + line, count - line));
        if (place > 0)
          total = job.multiplies ? vdoubles_multiply(totals[line / LANES], total)
                                 : vdoubles_add_times(totals[line / LANES], 1, total);
        totals[line / LANES] = total;
        vfloat_store_upto(job.output + start + line, vdoubles_to_float(total), count - line);
      }
    }
  }
}

const lines_kernels KERNELS(lines) = {.lanes = LANES, .run = run, .cumulate = cumulate};
