/* Gather and scatter, for any type. Each index, or tuple of them, picks a block of adjacent
   bytes. */
#include "backends/cpu/gather.h"

#include <string.h>

#include "backends/cpu/elementwise/sweep.h"
#include "backends/cpu/kernels/elementwise.h"
#include "ops/gather.h"
#include "ops/shape.h"

enum { DATA, INDICES, UPDATES };

/* Picks in a row that lie side by side in the slab. */
typedef struct stretch {
  size_t offset, bytes;
} stretch;

/* x is a series of slabs. Each has `count` picks, and `sharing` slabs in a row have the same. */
typedef struct picks {
  const cpu_isa *isa;
  const node *node;
  int64_t slabs, sharing, count;
  int tuple_size;
  const int64_t *limits;    /* of the indices in a tuple */
  int64_t lanes;            /* picks in a row that go to neighbouring blocks of the slab */
  size_t block, slab_bytes; /* a block is what one pick moves */
  bool has_long_indices, scatters;
  elementwise_function *combine; /* an old block with its update, or NULL to replace it */
  bool adds_floats;
  ptrdiff_t element_size;
  stretch *stretches; /* which stand in for constant indices, or NULL */
  int64_t stretch_count;
} picks;

static inline int64_t index_at(const picks *p, const void *indices, int64_t at) {
  return p->has_long_indices ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
}

/* The pick's block in its slab, before the lane is added; negative if an index is out of range. */
static inline int64_t place_of(const picks *p, const void *indices, int64_t pick) {
  int64_t place = 0;
  for (int k = 0; k < p->tuple_size; k++) {
    int64_t index = index_at(p, indices, pick * p->tuple_size + k);
    index += index < 0 ? p->limits[k] : 0;
    if ((uint64_t)index >= (uint64_t)p->limits[k])
      return -1;
    place = place * p->limits[k] + index;
  }
  return place * p->lanes;
}

/* Short blocks are copied in line, as a call to memcpy would take longer than they do. */
static inline void move(bool scatters, char *picked, char *listed, size_t bytes) {
  enum { PIECE = 16, SHORT_BLOCK = 8 * PIECE };
  char *to = scatters ? picked : listed, *from = scatters ? listed : picked;
  if (bytes == sizeof(float))
    memcpy(to, from, sizeof(float));
  else if (bytes % PIECE != 0 || bytes > SHORT_BLOCK)
    memcpy(to, from, bytes);
  else
    for (size_t done = 0; done < bytes; done += PIECE)
      memcpy(to + done, from + done, PIECE);
}

static inline void combine(const picks *p, char *picked, char *listed) {
  if (p->adds_floats && p->block == sizeof(float)) {
    *(float *)picked += *(const float *)listed;
    return;
  }
  plane old = {picked, 0, p->element_size}, update = {listed, 0, p->element_size};
  p->combine(&(elementwise_job){&old, {&old, &update}, 1, p->block / (size_t)p->element_size});
}

/* `list` holds the picked blocks in order. False if an index is out of range. */
static inline __attribute__((always_inline)) bool move_blocks(picks p, char *x, const void *indices,
                                                              char *list) {
  for (int64_t slab = 0; slab < p.slabs; slab++, x += p.slab_bytes) {
    int64_t first = slab / p.sharing * p.count, lane = 0;
    for (int64_t pick = first; pick < first + p.count; pick++, list += p.block) {
      int64_t place = place_of(&p, indices, pick);
      if (place < 0)
        return false;
      char *picked = x + (size_t)(place + lane) * p.block;
      if (p.combine)
        combine(&p, picked, list);
      else
        move(p.scatters, picked, list, p.block);
      lane = lane + 1 == p.lanes ? 0 : lane + 1;
    }
  }
  return true;
}

static inline __attribute__((always_inline)) bool move_words(picks p, bool scatters,
                                                             bool has_long_indices, char *x,
                                                             const void *indices, char *list) {
  int64_t limit = *p.limits;
  p.limits = &limit;
  p.lanes = 1;
  p.block = sizeof(float);
  p.combine = NULL;
  p.scatters = scatters;
  p.has_long_indices = has_long_indices;
  return move_blocks(p, x, indices, list);
}

/* The same, compiled for single indices, and again for moving single words by them. */
static bool move_slices(picks p, char *x, const void *indices, char *list) {
  p.tuple_size = 1;
  if (p.combine || p.block != sizeof(float) || p.lanes > 1 || (p.scatters && !p.has_long_indices))
    return move_blocks(p, x, indices, list);
  if (p.scatters)
    return move_words(p, true, true, x, indices, list);
  return p.has_long_indices ? move_words(p, false, true, x, indices, list)
                            : move_words(p, false, false, x, indices, list);
}

static void move_stretches(const picks *p, char *x, char *list) {
  for (int64_t slab = 0; slab < p->slabs; slab++, x += p->slab_bytes)
    for (const stretch *s = p->stretches; s < p->stretches + p->stretch_count; list += s++->bytes)
      move(p->scatters, x + s->offset, list, s->bytes);
}

/* A call of the kernel takes the same stretch of a few slabs. */
static void combine_stretches(const picks *p, char *x, char *list) {
  enum { SLABS_AT_ONCE = 4 };
  ptrdiff_t list_bytes = p->count * (ptrdiff_t)p->block;
  for (int64_t slab = 0; slab < p->slabs; slab += SLABS_AT_ONCE) {
    plane old = {NULL, (ptrdiff_t)p->slab_bytes, p->element_size};
    plane updates = {list + slab * list_bytes, list_bytes, p->element_size};
    elementwise_job job = {&old, {&old, &updates}, (size_t)min_i64(SLABS_AT_ONCE, p->slabs - slab)};
    for (const stretch *s = p->stretches; s < p->stretches + p->stretch_count; s++) {
      old.data = x + slab * old.row_step + s->offset;
      job.columns = s->bytes >> __builtin_ctz((unsigned)p->element_size);
      p->combine(&job);
      updates.data += s->bytes;
    }
  }
}

static linnet_status index_error(const picks *p, const void *indices, linnet_error *err) {
  for (int64_t at = 0;; at++) {
    const int64_t *limit = p->limits + at % p->tuple_size;
    int64_t index = index_at(p, indices, at);
    if (index < -*limit || index >= *limit)
      return gather_index_error(p->node, index, (int)(limit - node_input(p->node, DATA)->dims),
                                err);
  }
}

static linnet_status pick_run(const step *s, const tile *t) {
  const picks *p = s->state;
  char *x = t->inputs[DATA].data, *list = t->outputs->data;
  const void *indices = t->inputs[INDICES].data;
  if (p->scatters) {
    copy_rows(p->isa, &t->outputs->info, t->outputs, &t->inputs[DATA], &(cut){.rows = 1},
              (range){0, 1});
    x = t->outputs->data;
    list = t->inputs[UPDATES].data;
  }
  if (p->stretches)
    (p->combine ? combine_stretches : move_stretches)(p, x, list);
  else if (!(p->tuple_size == 1 ? move_slices(*p, x, indices, list)
                                : move_blocks(*p, x, indices, list)))
    return index_error(p, indices, t->err);
  return LINNET_OK;
}

/* Counts the stretches, and lists them if there is a list. Gives 0 if an index is out of range. */
static int64_t find_stretches(const picks *p, const void *indices, stretch *stretches) {
  int64_t count = 0, next = -1;
  for (int64_t pick = 0; pick < p->count; pick++) {
    int64_t place = place_of(p, indices, pick);
    if (place < 0)
      return 0;
    place += pick % p->lanes;
    count += place != next;
    if (stretches && place != next)
      stretches[count - 1].offset = (size_t)place * p->block;
    if (stretches)
      stretches[count - 1].bytes += p->block;
    next = place + 1;
  }
  return count;
}

/* Exporters write slices, and assignments to them, as long constant lists of indices. */
static linnet_status use_stretches(compiler *c, picks *p, const void *indices) {
  if (!indices || p->sharing != p->slabs)
    return LINNET_OK;
  p->stretch_count = find_stretches(p, indices, NULL);
  if (p->stretch_count == 0 || (p->combine ? 4 : 2) * p->stretch_count > p->count)
    return LINNET_OK;
  TRY_NEW(p->stretches, c->arena, p->stretch_count, c->err);
  find_stretches(p, indices, p->stretches);
  return LINNET_OK;
}

/* What a scatter combines in, or CARRIER_COUNT if that is left to the reference. */
static carrier combining_carrier(const linnet_scatter *scatter, const tensor_info *x) {
  linnet_binary_function f = scatter->function;
  if (info_is_quantized(x) ||
      (f != LINNET_ADD && f != LINNET_MULTIPLY && f != LINNET_MINIMUM && f != LINNET_MAXIMUM))
    return CARRIER_COUNT;
  switch (x->dtype) {
  case LINNET_FLOAT32: return CARRIER_FLOAT32;
  case LINNET_INT32: return CARRIER_INT32;
  case LINNET_INT64: return CARRIER_INT64;
  default: return CARRIER_COUNT;
  }
}

static bool pick_accepts(const node *n) {
  const tensor_info *x = node_input(n, 0), *indices = node_input(n, 1);
  linnet_gather g = gather_picking(n);
  if ((indices->dtype != LINNET_INT32 && indices->dtype != LINNET_INT64) || info_is_per_axis(x) ||
      info_elements(x) == 0 || info_elements(indices) == 0 || !info_same_type(x, node_output(n, 0)))
    return false;
  for (int axis = 0; g.indexing == LINNET_INDEX_ELEMENTS && axis < x->rank; axis++)
    if (axis != g.axis && indices->dims[axis] != x->dims[axis])
      return false;
  if (n->op == &op_gather)
    return true;
  const tensor_info *updates = node_input(n, 2);
  const linnet_scatter *scatter = n->descriptor;
  return (!scatter->combine || combining_carrier(scatter, x) != CARRIER_COUNT) &&
         info_same_type(x, updates) &&
         (g.indexing != LINNET_INDEX_ELEMENTS || info_same_shape(indices, updates));
}

/* Where elements are picked, each of the `given` indices stands for `repeats` of the node's. */
static linnet_status add_pick_step(compiler *c, node *n, value *given, int64_t repeats) {
  const tensor_info *x = node_input(n, 0), *indices = node_input(n, 1);
  linnet_gather g = gather_picking(n);
  bool by_tuples = g.indexing == LINNET_INDEX_TUPLES;
  bool by_elements = g.indexing == LINNET_INDEX_ELEMENTS;
  int axis = (int)(by_tuples ? g.batch_dims : g.axis);
  int batch_axes = by_elements ? axis : (int)g.batch_dims;
  int tuple_size = by_tuples ? (int)indices->dims[indices->rank - 1] : 1;
  int64_t inner = info_product(x, axis + tuple_size, x->rank);
  size_t size = linnet_dtype_size(x->dtype);

  picks *p;
  TRY_NEW(p, c->arena, 1, c->err);
  *p = (picks){.isa = cpu_kernels(c),
               .node = n,
               .slabs = info_product(x, 0, axis),
               .sharing = info_product(x, batch_axes, axis),
               .count = info_product(indices, batch_axes, indices->rank) / tuple_size / repeats,
               .tuple_size = tuple_size,
               .limits = x->dims + axis,
               .lanes = by_elements ? inner / repeats : 1,
               .block = (size_t)(by_elements ? repeats : inner) * size,
               .slab_bytes = (size_t)info_product(x, axis, x->rank) * size,
               .has_long_indices = indices->dtype == LINNET_INT64,
               .scatters = n->op == &op_scatter,
               .element_size = (ptrdiff_t)size};
  const linnet_scatter *scatter = p->scatters ? n->descriptor : NULL;
  if (scatter && scatter->combine) {
    p->combine =
        cpu_kernels(c)->elementwise->binary[combining_carrier(scatter, x)][scatter->function];
    p->adds_floats = x->dtype == LINNET_FLOAT32 && scatter->function == LINNET_ADD;
  }
  TRY(use_stretches(c, p, value_data(given)));
  step s = {n->op->name, p, pick_run,
            READS({node_value(n, DATA), p->scatters ? LAYOUT_ANY : LAYOUT_DENSE}, {given},
                  {node_value(n, UPDATES)}),
            WRITES({n->outputs[0]})};
  s.input_count = n->input_count;
  double moves = (double)(p->stretches ? p->stretch_count : p->count);
  s.seconds = (double)p->slabs * (1e-9 * moves + 3e-11 * (double)p->count * (double)p->block);
  return compiler_add_step(c, &s);
}

static linnet_status pick_compile(compiler *c, node *n) {
  return add_pick_step(c, n, node_value(n, INDICES), 1);
}

/* How often each element stands in a row in the output; 1 if the broadcast does more than that. */
static int64_t repeats_of(const node *broadcast, int first_repeated_axis) {
  const tensor_info *x = node_input(broadcast, 0), *y = node_output(broadcast, 0);
  int64_t repeats = 1;
  for (int axis = y->rank - 1, own = x->rank - 1;
       axis >= first_repeated_axis && (own < 0 || x->dims[own] == 1); axis--, own--)
    repeats *= y->dims[axis];
  return repeats * info_elements(x) == info_elements(y) ? repeats : 1;
}

bool repeats_indices(const compiler *c, const node *broadcast) {
  const value *indices = broadcast->outputs[0];
  const node *n = compiler_follower(c, indices);
  return n && (n->op == &op_gather || n->op == &op_scatter) && node_value(n, DATA) != indices &&
         node_value(n, UPDATES) != indices && gather_picking(n).indexing == LINNET_INDEX_ELEMENTS &&
         repeats_of(broadcast, (int)gather_picking(n).axis + 1) > 1;
}

linnet_status compile_repeated_indices(compiler *c, node *broadcast) {
  node *n = compiler_follower(c, broadcast->outputs[0]);
  TRY(compiler_absorb(c, n));
  return add_pick_step(c, n, node_value(broadcast, 0),
                       repeats_of(broadcast, (int)gather_picking(n).axis + 1));
}

const cpu_rule gather_rules[] = {
    {&op_gather, pick_accepts, pick_compile},
    {&op_scatter, pick_accepts, pick_compile},
    {0},
};
