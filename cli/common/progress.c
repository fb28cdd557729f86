/* A progress bar on stderr, if that is a terminal. */
#include "common/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static bool is_showing;

void show_progress(int done, int total, double seconds_so_far) {
  static const char bar[] = "##############################";
  enum { WIDTH = sizeof bar - 1 };
  if (!isatty(STDERR_FILENO))
    return;
  fflush(stdout);
  hide_progress();
  fprintf(stderr, "[%-*.*s] %d/%d", WIDTH, (int)((double)WIDTH * done / total), bar, done, total);
  if (done)
    fprintf(stderr, ", %.0f s left", seconds_so_far / done * (total - done));
  is_showing = true;
}

void hide_progress(void) {
  if (is_showing)
    fputs("\r\033[K", stderr);
  is_showing = false;
}
