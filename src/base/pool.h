/* Worker threads that help one caller through the tiles of a series of jobs.

   The caller works too, and waits only for tiles that a worker has begun, never for a worker to
   turn up. So a worker that is asleep, descheduled or could not be started costs speed and nothing
   else. */
#ifndef LINNET_BASE_POOL_H
#define LINNET_BASE_POOL_H

#include "base/arena.h"

typedef struct pool pool;

/* `threads` counts the caller. The pool stops when the arena is freed. NULL if memory ran out. */
pool *pool_create(arena *a, int threads);

/* Starts workers until this process has so many threads, which is at most the pool's count. A child
   of fork begins with none. */
void pool_prepare(pool *p, int threads);

/* `thread` is below both the pool's count and the job's number of tiles, and 0 for the caller. */
typedef void pool_work(const void *context, int job, int tile, int thread);

/* Calls `work` once for each tile of each job, and returns when all are done. A job has at least
   one tile, and starts when the one before has ended. Each thread starts on its own run of
   neighbouring tiles, so that it meets the data that it made in the job before. */
void pool_run(pool *p, pool_work *work, const void *context, const int *tiles, int job_count);

#endif
