/* Softmax, normalization and reductions: each works along lines, which span some of the axes. */
#include "backends/opencl/launch.h"
#include "ops/reduce.h"

/* Gives the number of work-items, of which at most `most_sharers` work on one line. */
static int64_t describe_lines(launch *k, array x, unsigned mask, int64_t most_sharers) {
  tensor dense = tensor_dense(&x.info, NULL);
  int64_t size = 1;
  bool is_innermost = false;
  for (int axis = 0; axis < x.info.rank; axis++) {
    size *= mask_has(mask, axis) ? x.info.dims[axis] : 1;
    is_innermost = x.info.dims[axis] > 1 ? mask_has(mask, axis) : is_innermost;
  }
  /* Each sharer reads all of the others' parts, which balances its own at the square root. */
  int64_t sharers = 1, lines = info_elements(&x.info) / size;
  while (sharers < most_sharers && sharers * sharers * 2 <= size)
    sharers *= 2;
  launch_array(k, "input", x);
  launch_map(k, "line_start", map_of(&dense, ~mask));
  launch_map(k, "along_line", map_of(&dense, mask));
  launch_int(k, "lines", lines);
  launch_int(k, "line_size", size);
  launch_int(k, "sharers", sharers);
  /* Neighbouring work-items read neighbouring elements, along a line or across lines. */
  launch_int(k, "spacing", is_innermost ? 1 : GROUP_SIZE / sharers);
  return lines * sharers;
}

/* With `queries` above 0, line i sees no further than query i % queries does under a causal
   mask. */
static int64_t describe_softmax(launch *k, array x, const linnet_softmax *softmax,
                                int64_t queries) {
  launch_float(k, "sharpness", softmax->beta != 0 ? softmax->beta : 1);
  launch_int(k, "gives_log", softmax->log);
  launch_int(k, "queries", queries);
  return describe_lines(k, x, 1U << axis_index(softmax->axis, x.info.rank), GROUP_SIZE);
}

void lower_softmax(lowering *l, const node *n) {
  launch k = launch_begin(l);
  int64_t items = describe_softmax(&k, array_of(l, node_value(n, 0)), n->descriptor, 0);
  launch_int(&k, "may_be_masked", false);
  epilogue_finish(&k, n);
  launch_submit(&k, lines_source, softmax_source, items);
}

array attention_softmax(lowering *l, array scores, bool is_causal) {
  array shares = array_temporary(l, &scores.info);
  launch k = launch_begin(l);
  int64_t items = describe_softmax(&k, scores, &(linnet_softmax){.axis = -1},
                                   is_causal ? scores.info.dims[2] : 0);
  launch_int(&k, "may_be_masked", true);
  launch_array(&k, "output", shares);
  launch_submit(&k, lines_source, softmax_source, items);
  return shares;
}

void lower_normalize(lowering *l, const node *n) {
  const linnet_normalize *normalize = n->descriptor;
  launch k = launch_begin(l);
  int64_t items = describe_lines(&k, array_of(l, node_value(n, 0)), normalize_mask(n), GROUP_SIZE);
  launch_int(&k, "centres", normalize->function == LINNET_NORMALIZE_STANDARD);
  launch_int(&k, "is_l2", normalize->function == LINNET_NORMALIZE_L2);
  launch_float(&k, "epsilon", normalize->epsilon);
  for (int input = 1; input <= 2; input++)
    if (node_value(n, input))
      epilogue_combine(&k, input == 1 ? LINNET_MULTIPLY : LINNET_ADD,
                       array_of(l, node_value(n, input)), node_output(n, 0));
  epilogue_finish(&k, n);
  launch_submit(&k, lines_source, normalize_source, items);
}

static void lower_extreme(lowering *l, const node *n) {
  const linnet_reduce *reduce = n->descriptor;
  launch k = launch_begin(l);
  int64_t items = describe_lines(&k, array_of(l, node_value(n, 0)), reduce_mask(n), 1);
  launch_float(&k, "direction", reduce->function == LINNET_REDUCE_ARGMAX ? 1 : -1);
  launch_int(&k, "takes_last", reduce->last_index);
  launch_array(&k, "output", array_for(l, n->outputs[0]));
  launch_submit(&k, "", extreme_source, items);
}

void lower_reduce(lowering *l, const node *n) {
  const linnet_reduce *reduce = n->descriptor;
  if (reduce->function >= LINNET_REDUCE_ARGMIN) {
    lower_extreme(l, n);
    return;
  }
  const fold *f = reduce_fold(reduce->function);
  launch k = launch_begin(l);
  int64_t items = describe_lines(&k, array_of(l, node_value(n, 0)), reduce_mask(n), GROUP_SIZE);
  launch_define(&k, "#define FOLD %s", binary_expression(f->step));
  launch_float(&k, "start", f->start);
  launch_int(&k, "averages", reduce->function == LINNET_REDUCE_MEAN);
  epilogue_finish(&k, n);
  launch_submit(&k, lines_source, reduce_source, items);
}
