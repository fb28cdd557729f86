/* Runs one thread's part of a depth-first chain. */
#include <string.h>

#include "runtime/chain.h"
#include "runtime/tile.h"

void chain_run_part(const task *t, int part, char *scratch, watch *w, int thread) {
  const chain *c = t->chain;
  /* Where row 0 of each link's result would be. Only its window's rows are really there. */
  void *origins[MAX_LINKS] = {0};
  const band *bands = c->parts[part].bands;
  const band *end = bands + c->parts[part].band_count;
  double band_work = t->work / (double)(end - bands);
  for (const band *b = bands; b != end && thread_may_continue(w, thread, band_work); b++) {
    const placed_step *p = &t->steps[b->link];
    const chain_link *link = &c->links[b->link];
    tensor tensors[MAX_LINK_INPUTS + 1];
    int input_count = p->step->input_count;
    memcpy(tensors, p->inputs, (size_t)(input_count + 1) * sizeof(tensor));
    for (int i = 0; i < input_count; i++)
      if (link->sources[i] >= 0)
        tensors[i].data = origins[link->sources[i]];

    if (b->link < t->step_count - 1) {
      char *window = scratch + link->window_offset;
      int64_t kept_rows = b->rows.begin - b->first_row;
      if (kept_rows > 0 && b->dropped_rows > 0)
        memmove(window, window + b->dropped_rows * link->row_bytes,
                (size_t)(kept_rows * link->row_bytes));
      origins[b->link] = window - b->first_row * link->row_bytes;
      tensors[input_count].data = origins[b->link];
    }
    tile_run(p->step, &(tile){.rows = b->rows,
                              .channels = {0, p->step->channels},
                              .inputs = tensors,
                              .outputs = tensors + input_count,
                              .scratch = scratch + c->scratch_offset,
                              .is_fed = link->sources[0] >= 0});
  }
}
