/* Reductions of int32, int64 and bool along adjacent axes, as [slabs, length, inner]. A row is one
   slab. The elementwise kernels fold the second half of each slab onto the first, over and over. */
#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/lines.h"
#include "ops/reduce.h"
#include "ops/shape.h"

#include <string.h>

enum { BATCH_BYTES = 32768, SHORT_LINE = 32 };

typedef struct exact_state {
  linnet_reduce options;
  elementwise_function *combine;
  elementwise_function *widen, *narrow; /* for bool */
  const move_kernels *move;
  int64_t length, inner, batch;
  ptrdiff_t size; /* of a number, once it is widened */
} exact_state;

static plane after_lines(const exact_state *r, plane slabs, int64_t lines) {
  slabs.data += lines * r->inner * r->size;
  return slabs;
}

/* Leaves each slab's result in its first line, in `room` unless there was only that line. */
static plane fold_halves(const exact_state *r, plane from, plane room, size_t slabs) {
  for (int64_t left = r->length; left > 1; left -= left / 2, from = room) {
    int64_t half = left / 2;
    plane second = after_lines(r, from, left - half);
    r->combine(&(elementwise_job){&room, {&from, &second}, slabs, (size_t)(half * r->inner)});
    if (left % 2 && from.data != room.data) {
      plane to = after_lines(r, room, half), middle = after_lines(r, from, half);
      r->move->copy(&to, &middle, slabs, (size_t)r->inner, (size_t)r->size);
    }
  }
  return from;
}

/* The lines of a slab that the scratch memory holds. */
static int64_t lines_held(const exact_state *r) {
  return r->widen ? r->length : r->length - r->length / 2;
}

static plane slabs_of(const tensor *t, int64_t first, int64_t elements) {
  ptrdiff_t size = (ptrdiff_t)linnet_dtype_size(t->info.dtype);
  return (plane){tensor_at(t, first * elements), elements * size, size};
}

static linnet_status fold_run(const step *s, const tile *t) {
  const exact_state *r = s->state;
  plane room = {t->scratch, lines_held(r) * r->inner * r->size, r->size};
  for (int64_t first = t->rows.begin; first < t->rows.end; first += r->batch) {
    size_t slabs = (size_t)min_i64(r->batch, t->rows.end - first);
    plane x = slabs_of(t->inputs, first, r->length * r->inner);
    plane y = slabs_of(t->outputs, first, r->inner);
    if (r->widen)
      r->widen(&(elementwise_job){&room, {&x}, slabs, (size_t)(r->length * r->inner)});
    plane result = fold_halves(r, r->widen ? room : x, room, slabs);
    if (r->narrow)
      r->narrow(&(elementwise_job){&y, {&result}, slabs, (size_t)r->inner});
    else
      r->move->copy(&y, &result, slabs, (size_t)r->inner, (size_t)r->size);
  }
  return LINNET_OK;
}

/* Short lines are transposed, so that a batch of them is one slab and each takes a lane. */
static linnet_status flipped_run(const step *s, const tile *t) {
  exact_state r = *(const exact_state *)s->state;
  for (int64_t first = t->rows.begin; first < t->rows.end; first += r.batch) {
    r.inner = min_i64(r.batch, t->rows.end - first);
    plane x = {tensor_at(t->inputs, first * r.length), r.size, r.length * r.size};
    plane room = {t->scratch, r.inner * r.size, r.size};
    r.move->copy(&room, &x, (size_t)r.length, (size_t)r.inner, (size_t)r.size);
    fold_halves(&r, room, room, 1);
    memcpy(tensor_at(t->outputs, first), room.data, (size_t)room.row_step);
  }
  return LINNET_OK;
}

/* Any and all along the last axis stop at the first element that decides. */
static linnet_status search_run(const step *s, const tile *t) {
  const exact_state *r = s->state;
  size_t length = (size_t)r->length;
  for (int64_t row = t->rows.begin; row < t->rows.end; row++) {
    const char *x = (const char *)t->inputs->data + row * r->length;
    ((bool *)t->outputs->data)[row] = r->options.function == LINNET_REDUCE_MIN
                                          ? !memchr(x, 0, length)
                                          : x[0] || memcmp(x, x + 1, length - 1) != 0;
  }
  return LINNET_OK;
}

/* Inverting the bits reverses the order, and going backwards turns the first into the last. */
static inline int64_t extreme_index(const exact_state *r, const char *x, ptrdiff_t size) {
  int64_t inversion = r->options.function == LINNET_REDUCE_ARGMIN ? -1 : 0;
  int64_t direction = r->options.last_index ? -1 : 1, index = direction < 0 ? r->length - 1 : 0;
  int64_t best = INT64_MIN, best_index = index;
  for (int64_t left = r->length; left > 0; left--, index += direction) {
    const void *element = x + index * r->inner * size;
    int64_t key = (size == 8 ? *(const int64_t *)element : *(const int32_t *)element) ^ inversion;
    if (__builtin_expect(key > best, false)) {
      best = key;
      best_index = index;
    }
  }
  return best_index;
}

static linnet_status index_run(const step *s, const tile *t) {
  const exact_state *r = s->state;
  for (int64_t row = t->rows.begin; row < t->rows.end; row++) {
    for (int64_t lane = 0; lane < r->inner; lane++) {
      const char *x = tensor_at(t->inputs, row * r->length * r->inner + lane);
      ((int64_t *)t->outputs->data)[row * r->inner + lane] =
          r->size == 8 ? extreme_index(r, x, 8) : extreme_index(r, x, 4);
    }
  }
  return LINNET_OK;
}

static bool exact_accepts(const node *n) {
  linnet_reduce_function function = ((const linnet_reduce *)n->descriptor)->function;
  const tensor_info *x = node_input(n, 0), *y = node_output(n, 0);
  range axes = next_masked_run(x, reduce_mask(n), 0);
  if (!info_is_exact(x) || !info_is_exact(y) || info_elements(x) == 0 ||
      y->dtype != (function >= LINNET_REDUCE_ARGMIN ? LINNET_INT64 : x->dtype) ||
      range_size(next_masked_run(x, reduce_mask(n), (int)axes.end)) > 0)
    return false;
  if (x->dtype == LINNET_BOOL)
    return function == LINNET_REDUCE_MIN || function == LINNET_REDUCE_MAX;
  return (x->dtype == LINNET_INT32 || x->dtype == LINNET_INT64) && function != LINNET_REDUCE_MEAN;
}

static linnet_status exact_compile(compiler *c, node *n) {
  const elementwise_kernels *kernels = cpu_kernels(c)->elementwise;
  const tensor_info *x = node_input(n, 0);
  range axes = next_masked_run(x, reduce_mask(n), 0);
  bool is_long = x->dtype == LINNET_INT64, is_bool = x->dtype == LINNET_BOOL;
  exact_state *r;
  TRY_NEW(r, c->arena, 1, c->err);
  *r = (exact_state){*(const linnet_reduce *)n->descriptor,
                     .widen = is_bool ? kernels->widen[LINNET_BOOL] : NULL,
                     .narrow = is_bool ? kernels->narrow[LINNET_BOOL] : NULL,
                     .move = cpu_kernels(c)->move,
                     .length = info_product(x, (int)axes.begin, (int)axes.end),
                     .inner = info_product(x, (int)axes.end, x->rank),
                     .size = is_long ? 8 : 4};
  step s = {"exact reduce", r, READS({node_value(n, 0)}), WRITES({n->outputs[0]})};
  s.rows = info_product(x, 0, (int)axes.begin);
  s.seconds = 2e-10 * (double)info_elements(x);
  if (r->options.function >= LINNET_REDUCE_ARGMIN) {
    s.run = index_run;
  } else if (is_bool && r->inner == 1) {
    s.run = search_run;
  } else {
    bool flips = r->inner == 1 && r->length < SHORT_LINE && s.rows > r->length;
    int64_t slab_bytes = (flips ? r->length : lines_held(r)) * r->inner * r->size;
    s.run = flips ? flipped_run : fold_run;
    r->combine = kernels->binary[is_long ? CARRIER_INT64 : CARRIER_INT32]
                                [reduce_fold(r->options.function)->step];
    r->batch = clamp_i64(BATCH_BYTES / slab_bytes, 1, s.rows);
    s.scratch_size = (size_t)(r->batch * slab_bytes);
  }
  return compiler_add_step(c, &s);
}

const cpu_rule exact_reduce_rules[] = {{&op_reduce, exact_accepts, exact_compile}, {0}};
