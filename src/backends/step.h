/* A step is the unit of execution: a node, or several fused, configured for static shapes.

   Its work is a grid of rows by channels, and one call computes one tile of that grid. The runtime
   cuts the grid to share it among threads, or to run a chain of steps band by band while the rows
   between them are in cache. A step must give the same bits however it is cut. */
#ifndef LINNET_BACKENDS_STEP_H
#define LINNET_BACKENDS_STEP_H

#include "graph/graph.h"

/* The strides that a step can deal with, from the strictest. Where all steps that touch a value
   allow it, slices, transposes, broadcasts and concatenations become views and cost nothing. */
typedef enum layout {
  LAYOUT_DENSE,
  LAYOUT_PIXELS, /* the last axis is dense, and the others are one run at tensor_pixel_stride */
  LAYOUT_LINES,  /* the last axis is dense, and the others have any strides */
  LAYOUT_ANY,
} layout;

bool tensor_has_layout(const tensor *t, layout wanted);

/* The elements from one pixel to the next. The runtime gives axes of size 1 their natural
   strides. */
static inline int64_t tensor_pixel_stride(const tensor *t) {
  return t->info.rank >= 2 ? t->strides[t->info.rank - 2] : info_elements(&t->info);
}

typedef struct operand {
  value *value; /* NULL gives a tensor with no data */
  layout layout;
} operand;

/* Addresses and strides are settled after a step is made, and differ between calls. */
typedef struct tile {
  range rows, channels;
  const tensor *inputs, *outputs;
  void *scratch;     /* this thread's own, aligned; it keeps nothing between calls */
  linnet_error *err; /* only a step that is a single tile may fail */
  watch *watch;      /* for long work within a tile to ask; may be NULL */
  bool is_fed;       /* an earlier step of its chain has just written the first input */
} tile;

/* Whether the first input is likely to come from memory, and not from any cache. */
static inline bool tile_input_is_distant(const tile *t) {
  enum { CACHED_BYTES = 8 << 20 };
  return !t->is_fed && info_bytes(&t->inputs->info) > CACHED_BYTES;
}

typedef struct step step;
struct step {
  const char *kernel; /* for profiles */
  const void *state;  /* all that was decided and built beforehand */
  linnet_status (*run)(const step *s, const tile *t);

  int input_count, output_count;
  operand *inputs, *outputs; /* outputs overlap no input */
  size_t scratch_size;

  /* The grid, 1 by 1 unless set. Tiles are cut at multiples of the channel grain, or not across
     channels at all if that is 0. The row grain is only what the step would like. */
  int64_t rows, channels;
  int64_t row_grain, channel_grain;

  /* Set by a step whose one output is [N, H, W, C] and whose rows are the N * H rows of that. Gives
     the rows that a tile reads of a rank-4 input, likewise numbered, and never fewer at either end
     for later rows. The step must then touch no others: in a chain only those exist, each at
     data + row * strides[1]. For an input that is not read by rows, it gives all of them. */
  range (*needs)(const step *s, int input, range rows);

  /* The step only copies: it is one node with a `view`, or one concat. The runtime drops it if its
     operands can share memory. A concat that stays must skip the inputs that are already in
     place. */
  bool only_copies;

  /* The step cannot fail, and may run on any thread. A grid of several tiles implies this. */
  bool runs_anywhere;

  /* For floors and for sharing out work. The runtime counts the operands' bytes. */
  double multiplies;
  bool integer;
  size_t weight_bytes; /* read from `state` by every row */
  double seconds;      /* a rough time on one core; 0 to have it estimated from the above */
};

#endif
