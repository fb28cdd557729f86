/* Where grid sample reads. */
#ifndef LINNET_OPS_GRID_SAMPLE_H
#define LINNET_OPS_GRID_SAMPLE_H

#include <linnet/descriptors.h>

enum { MOST_GRID_TAPS = 4 };

/* The cells that one position reads along one axis. None is outside, or has a weight of zero. */
typedef struct grid_taps {
  int count;
  int64_t cells[MOST_GRID_TAPS];
  double weights[MOST_GRID_TAPS];
} grid_taps;

/* In cells, for a position that runs from -1 to 1 over the axis. */
static inline double grid_coordinate(const linnet_grid_sample *sample, double position,
                                     int64_t size) {
  return sample->align_corners ? (position + 1) / 2 * (double)(size - 1)
                               : ((position + 1) * (double)size - 1) / 2;
}

void grid_taps_at(const linnet_grid_sample *sample, double position, int64_t size, grid_taps *taps);

#endif
