/* Non-maximum suppression keeps the best box, drops those that overlap it, and repeats. */
#include "graph/element.h"
#include "ops/heap.h"
#include "ops/walk.h"

static const field suppress_fields[] = {
    FIELD(linnet_suppress, limit, FIELD_INT),
    FIELD(linnet_suppress, overlap, FIELD_SCALAR),
    FIELD(linnet_suppress, minimum_score, FIELD_SCALAR),
    FIELD(linnet_suppress, sigma, FIELD_SCALAR),
};

enum { BOXES, SCORES };
enum { ROWS, KEPT_SCORES, KEPT_COUNT };
enum { BOXES_AT_ONCE = 8 };

static linnet_status suppress_type(const node *n, tensor_info *out, linnet_error *err) {
  (void)err;
  for (int i = 0; i < n->output_count; i++)
    type_set(&out[i], LINNET_INT64);
  const tensor_info *scores = node_input(n, SCORES);
  if (n->output_count > KEPT_SCORES)
    out[KEPT_SCORES] =
        info_with_type(&out[KEPT_SCORES], info_is_per_axis(scores) ? &(tensor_info){0} : scores);
  return LINNET_OK;
}

static void suppress_resize(const node *n, int64_t rows, tensor_info *out) {
  const tensor_info *shapes[] = {SHAPE(rows, 3), SHAPE(rows), &(tensor_info){.rank = 0}};
  for (int i = 0; i < n->output_count && i < COUNT_OF(shapes); i++)
    shape_copy(&out[i], shapes[i]);
}

static void suppress_partial_shape(const node *n, tensor_info *out) {
  suppress_resize(n, LINNET_DYNAMIC, out);
}

static linnet_status suppress_shape(const node *n, tensor_info *out, linnet_error *err) {
  const linnet_suppress *suppress = n->descriptor;
  const tensor_info *scores = node_input(n, SCORES);
  if (scores->rank != 3)
    return node_error(err, n, "the scores must be [batch, classes, boxes], not %s",
                      info_phrase(scores).chars);
  TRY(shape_expect(n, BOXES, "boxes", SHAPE(scores->dims[0], scores->dims[2], 4), err));
  int64_t kept = min_i64(max_i64(suppress->limit, 0), scores->dims[2]);
  suppress_resize(n, dim_multiply(info_product(scores, 0, 2), kept), out);
  return LINNET_OK;
}

static size_t suppress_scratch_size(const node *n) {
  /* Four numbers for each box, and the room of three in a group. */
  return scratch_bytes(7 * (node_input(n, SCORES)->dims[2] + BOXES_AT_ONCE));
}

static double suppress_most_work(const node *n) {
  double kept = (double)max_i64(node_output(n, ROWS)->dims[0], 1);
  const tensor_info *scores = node_input(n, SCORES);
  return kept * (double)scores->dims[2] + (double)info_elements(scores);
}

/* In float32, since that is how detectors' own runtimes decide close cases. */
typedef struct box {
  float low[2], high[2], area;
} box;

/* Boxes with an array for each member, so that a loop over them vectorizes. */
typedef struct box_group {
  float low[2][BOXES_AT_ONCE], high[2][BOXES_AT_ONCE], area[BOXES_AT_ONCE];
} box_group;

/* The last group is filled up with empty boxes. */
static void box_put(box_group *groups, int64_t index, box b) {
  box_group *group = &groups[index / BOXES_AT_ONCE];
  int64_t place = index % BOXES_AT_ONCE;
  if (place == 0)
    *group = (box_group){0};
  for (int i = 0; i < 2; i++) {
    group->low[i][place] = b.low[i];
    group->high[i][place] = b.high[i];
  }
  group->area[place] = b.area;
}

static float lesser(float a, float b) { return a < b ? a : b; }
static float greater(float a, float b) { return a > b ? a : b; }

static box box_at(const line *corners, int64_t index) {
  const tensor *t = corners->tensor;
  int64_t first = corners->first + 4 * index;
  bool are_floats = t->info.dtype == LINNET_FLOAT32;
  float reals[4];
  for (int i = 0; i < 4; i++)
    reals[i] = are_floats ? ((const float *)t->data)[first + i]
                          : (float)element_get_real(&t->info, t->data, first + i);
  box b = {.area = 1};
  for (int i = 0; i < 2; i++) {
    b.low[i] = lesser(reals[i], reals[i + 2]);
    b.high[i] = greater(reals[i], reals[i + 2]);
    b.area *= b.high[i] - b.low[i];
  }
  return b;
}

static float shared_length(const box_group *group, int k, box b, int axis) {
  float length =
      lesser(group->high[axis][k], b.high[axis]) - greater(group->low[axis][k], b.low[axis]);
  return (length + fabsf(length)) / 2; /* or 0, with no branch */
}

/* Intersection over union, which is NaN for boxes with no area. False if all are below `bound`. */
static bool find_overlaps(const box_group *group, box b, float bound, float *restrict overlaps) {
  int below = 0;
  for (int k = 0; k < BOXES_AT_ONCE; k++) {
    float intersection = shared_length(group, k, b, 0) * shared_length(group, k, b, 1);
    overlaps[k] = intersection / (group->area[k] + b.area - intersection);
    below += overlaps[k] < bound;
  }
  return below < BOXES_AT_ONCE;
}

/* The search of one class. A box meets those that were kept only when it is the best of the rest,
   so most boxes meet none. */
typedef struct search {
  const linnet_suppress *options;
  line corners;
  double *scores;
  uint64_t *keys;
  int64_t *met; /* how many of the kept boxes each has met */
  heap candidates;
  box_group *kept;
  int64_t kept_count;
} search;

static void list_candidates(search *s, int64_t boxes) {
  int64_t *indices = s->candidates.indices, count = 0;
  double minimum = s->options->minimum_score;
  for (int64_t index = 0; index < boxes; index++) {
    indices[count] = index;
    count += s->scores[index] > minimum;
  }
  for (int64_t i = 0; i < count; i++) {
    s->keys[indices[i]] = ~real_key(s->scores[indices[i]]);
    s->met[indices[i]] = 0;
  }
  s->candidates = heap_arranged((heap){s->keys, indices, count});
  s->kept_count = 0;
}

/* Meets the kept boxes from `first` on. False if one of them drops the box. */
static bool survives(const search *s, box b, int64_t first, double *score) {
  const linnet_suppress *options = s->options;
  float bound = options->sigma > 0 ? 0 : (float)options->overlap, overlaps[BOXES_AT_ONCE];
  for (int64_t group = first / BOXES_AT_ONCE; group * BOXES_AT_ONCE < s->kept_count; group++) {
    if (!find_overlaps(&s->kept[group], b, bound, overlaps))
      continue;
    int64_t start = group * BOXES_AT_ONCE, end = min_i64(start + BOXES_AT_ONCE, s->kept_count);
    for (int64_t i = max_i64(first, start); i < end; i++) {
      double overlap = greater(overlaps[i - start], 0);
      if (options->sigma > 0)
        *score *= exp(-overlap * overlap / (2 * options->sigma));
      if (overlap > options->overlap || !(*score > options->minimum_score))
        return false;
    }
  }
  return true;
}

/* Keeps the best candidate and gives its index. Or else drops it or lowers its score, and gives
   -1. */
static int64_t try_best(search *s) {
  int64_t best = s->candidates.indices[0];
  box b = box_at(&s->corners, best);
  double score = s->scores[best];
  if (!survives(s, b, s->met[best], &score)) {
    heap_pop(&s->candidates);
    return -1;
  }
  if (score == s->scores[best]) {
    box_put(s->kept, s->kept_count++, b);
    return heap_pop(&s->candidates);
  }
  s->scores[best] = score;
  s->keys[best] = ~real_key(score);
  s->met[best] = s->kept_count;
  heap_sink(s->candidates, 0);
  return -1;
}

static linnet_status suppress_eval(const evaluation *e) {
  const tensor *scores = &e->inputs[SCORES];
  int64_t classes = scores->info.dims[1];
  int64_t boxes = scores->info.dims[2];
  void *scratch = e->scratch;
  search s = {e->node->descriptor};
  s.scores = scratch_take(&scratch, boxes);
  s.keys = scratch_take(&scratch, boxes);
  s.met = scratch_take(&scratch, boxes);
  s.candidates.indices = scratch_take(&scratch, boxes);
  s.kept = scratch;
  outputs_clear(e);
  int64_t count = 0;
  for (int64_t list = 0; boxes > 0 && list < scores->info.dims[0] * classes; list++) {
    s.corners = line_from(&e->inputs[BOXES], list / classes * 4 * boxes);
    line_read(line_from(scores, list * boxes), boxes, s.scores);
    list_candidates(&s, boxes);
    while (s.kept_count < s.options->limit && s.candidates.count > 0) {
      if (!watch_allows(e->watch, (double)(1 + s.kept_count - s.met[s.candidates.indices[0]])))
        return LINNET_OK;
      int64_t best = try_best(&s);
      if (best < 0)
        continue;
      int64_t row[] = {list / classes, list % classes, best};
      memcpy(tensor_at(&e->outputs[ROWS], 3 * count), row, sizeof row);
      if (optional_output(e, KEPT_SCORES))
        element_set_real(&e->outputs[KEPT_SCORES].info, e->outputs[KEPT_SCORES].data, count,
                         s.scores[best]);
      count++;
    }
  }
  optional_output_set(e, KEPT_COUNT, 0, count);
  return LINNET_OK;
}

const op op_suppress = {
    .name = "suppress",
    .fields = FIELDS(linnet_suppress, suppress_fields),
    .required_inputs = 2,
    .extra_outputs = 2,
    .type = suppress_type,
    .shape = suppress_shape,
    .partial_shape = suppress_partial_shape,
    .scratch_size = suppress_scratch_size,
    .most_work = suppress_most_work,
    .eval = suppress_eval,
};
