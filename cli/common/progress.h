/* A progress bar on stderr, if that is a terminal. */
#ifndef LINNET_CLI_PROGRESS_H
#define LINNET_CLI_PROGRESS_H

void show_progress(int done, int total, double seconds_so_far);

/* Clears the bar's line, so that something else can be printed. */
void hide_progress(void);

#endif
