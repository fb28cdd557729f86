#include "base/pool.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"

/* Long enough to bridge the gaps between a run's steps, since waking takes tens of microseconds. */
#define SPIN_SECONDS 100e-6

/* A worker that loses its core in the middle of a tile holds the caller up. So one that has lost
   more than a little time stays out of the work: briefly at first, since even an idle machine has
   its interruptions, and longer each time, until it has been left alone for a while. */
#define LEAST_LOST_SECONDS 1e-3
#define FIRST_REST_SECONDS 1e-3
#define LONGEST_REST_SECONDS 50e-3
#define CALM_SECONDS 20e-3

/* The tiles of all jobs are numbered in one sequence, so a thread that comes late with an old job's
   numbers finds them all taken. */
typedef uint64_t ticket;

typedef struct worker {
  _Alignas(MEMORY_ALIGNMENT) _Atomic ticket unclaimed; /* its shares are taken up to here */
  pool *pool;
  pthread_t thread;
} worker;

struct pool {
  worker *workers; /* the first stands for the caller */
  int threads, wanted, started;
  pid_t process; /* the one that the workers live in */
  pthread_mutex_t lock;
  pthread_cond_t posted, stopped;
  atomic_int sleepers, callers_core;
  atomic_bool stopping;

  /* All that changes from job to job is in one cache line, since each is slow to change cores. */
  _Alignas(MEMORY_ALIGNMENT) _Atomic ticket begin;
  _Atomic ticket end;
  atomic_int unfinished;
  /* A thread reads these only after claiming a tile, and the job cannot end before that tile
     does. */
  int job, job_count;
  const int *tiles;
  pool_work *work;
  const void *context;
};

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Spins, and then sleeps, while the latest job is the one that ends at `seen`. True if it slept. */
static bool await_job(pool *p, ticket seen) {
  enum { SPINS_PER_CLOCK_READ = 64 };
  double give_up = 0;
  do {
    for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
      if (p->end != seen)
        return false;
      relax();
    }
    if (give_up == 0)
      give_up = clock_seconds() + SPIN_SECONDS;
  } while (clock_seconds() < give_up);

  pthread_mutex_lock(&p->lock);
  p->sleepers++;
  while (p->end == seen)
    pthread_cond_wait(&p->posted, &p->lock);
  p->sleepers--;
  pthread_mutex_unlock(&p->lock);
  return true;
}

/* After the last job comes one that is empty, but skips a number so as to be noticed. */
static void post_job(pool *p, int job) {
  bool is_over = job == p->job_count;
  int tiles = is_over ? 0 : p->tiles[job];
  ticket begin = p->end + is_over;
  p->job = job;
  atomic_store_explicit(&p->unfinished, tiles, memory_order_relaxed);
  atomic_store_explicit(&p->begin, begin, memory_order_release);
  p->end = begin + (ticket)tiles;
  if (p->sleepers == 0)
    return;
  /* Passing through the lock ensures that a thread which is about to sleep has done so. */
  pthread_mutex_lock(&p->lock);
  pthread_mutex_unlock(&p->lock);
  pthread_cond_broadcast(&p->posted);
}

/* Does all that is unclaimed of one thread's share of a job, and returns the number of tiles. */
static int work_on_share(pool *p, ticket begin, ticket tiles, int shares, int owner, int thread) {
  ticket first = begin + (tiles * owner + shares - 1) / shares;
  ticket end = begin + (tiles * (owner + 1) + shares - 1) / shares;
  _Atomic ticket *unclaimed = &p->workers[owner].unclaimed;
  int finished = 0;
  for (ticket seen = *unclaimed, next; (next = seen > first ? seen : first) < end;)
    if (atomic_compare_exchange_weak(unclaimed, &seen, next + 1)) {
      p->work(p->context, p->job, (int)(next - begin), thread);
      seen = next + 1;
      finished++;
    }
  return finished;
}

/* Helps with the latest job, and returns its end. Whoever finishes a job posts the next. */
static ticket work_on_job(pool *p, int thread) {
  ticket end = p->end;
  ticket begin = p->begin; /* at or past that end, if a later job has been posted since */
  int shares = begin < end ? (int)min_i64(p->threads, (int64_t)(end - begin)) : 0;
  for (int turn = 0; turn < shares && thread < shares && p->end == end; turn++) {
    int finished = work_on_share(p, begin, end - begin, shares, (thread + turn) % shares, thread);
    if (finished && atomic_fetch_sub(&p->unfinished, finished) == finished)
      post_job(p, p->job + 1);
  }
  return end;
}

/* Sharing the machine */

/* A moment, by the clock on the wall and by the time that this thread has run. */
typedef struct moment {
  double wall, running;
} moment;

static moment moment_now(void) {
  return (moment){clock_seconds(), seconds_on(CLOCK_THREAD_CPUTIME_ID)};
}

static void rest(pool *p, double seconds) {
  double end = seconds_on(CLOCK_REALTIME) + seconds;
  struct timespec until = {(time_t)end, (long)(fmod(end, 1) * 1e9)};
  pthread_mutex_lock(&p->lock);
  if (!p->stopping)
    pthread_cond_timedwait(&p->stopped, &p->lock, &until);
  pthread_mutex_unlock(&p->lock);
}

typedef struct crowding {
  moment since;
  double next_rest, calm; /* the second is the time that it has run since its last rest */
} crowding;

static void rest_if_crowded(pool *p, crowding *c) {
  if (clock_seconds() - c->since.wall < LEAST_LOST_SECONDS)
    return;
  moment now = moment_now();
  double elapsed = now.wall - c->since.wall;
  double lost = elapsed - (now.running - c->since.running);
  if (lost < LEAST_LOST_SECONDS || lost < elapsed / 4) {
    c->since = now;
    c->calm += elapsed;
    return;
  }
  double seconds = c->calm > CALM_SECONDS ? FIRST_REST_SECONDS : c->next_rest;
  rest(p, seconds);
  *c = (crowding){moment_now(), fmin(4 * seconds, LONGEST_REST_SECONDS)};
}

/* The system likes to wake a thread on the core of the one that woke it, where it is of no use. */
static void leave_callers_core(const pool *p) {
  int core = atomic_load_explicit(&p->callers_core, memory_order_relaxed);
  cpu_set_t allowed;
  if (core < 0 || core != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *worker_main(void *argument) {
  worker *self = argument;
  pool *p = self->pool;
  crowding c = {moment_now(), FIRST_REST_SECONDS};
  for (;;) {
    leave_callers_core(p);
    ticket seen = work_on_job(p, (int)(self - p->workers));
    rest_if_crowded(p, &c);
    if (p->stopping)
      return NULL;
    if (await_job(p, seen))
      c.since = moment_now();
  }
}

void pool_run(pool *p, pool_work *work, const void *context, const int *tiles, int job_count) {
  int core = sched_getcpu();
  if (core != p->callers_core)
    p->callers_core = core;
  ticket last = p->end + 1;
  for (int job = 0; job < job_count; job++)
    last += (ticket)tiles[job];
  p->work = work;
  p->context = context;
  p->tiles = tiles;
  p->job_count = job_count;
  post_job(p, 0);
  for (ticket seen; (seen = work_on_job(p, 0)) != last;)
    await_job(p, seen);
}

/* After a fork the locks may be held by threads that do not exist here, so they are made anew. */
static void adopt(pool *p) {
  p->process = getpid();
  p->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  p->posted = p->stopped = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  p->sleepers = 0;
  p->started = p->wanted = 1;
}

void pool_prepare(pool *p, int threads) {
  if (p->process != getpid())
    adopt(p);
  if (threads <= p->wanted)
    return;
  p->wanted = threads;
  p->callers_core = sched_getcpu();

  /* Workers inherit this mask, and so leave all signals to the program's own threads. */
  sigset_t all;
  sigset_t callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (; p->started < threads; p->started++) {
    worker *w = &p->workers[p->started];
    if (pthread_create(&w->thread, NULL, worker_main, w) != 0)
      break;
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void pool_stop(void *argument) {
  pool *p = argument;
  if (p->process != getpid())
    return;
  p->stopping = true;
  post_job(p, p->job_count);
  pthread_mutex_lock(&p->lock);
  pthread_cond_broadcast(&p->stopped);
  pthread_mutex_unlock(&p->lock);
  for (int thread = 1; thread < p->started; thread++)
    pthread_join(p->workers[thread].thread, NULL);
}

pool *pool_create(arena *a, int threads) {
  pool *p = ARENA_NEW(a, pool, 1);
  worker *workers = ARENA_NEW(a, worker, threads);
  if (!p || !workers)
    return NULL;
  p->workers = workers;
  p->threads = threads;
  for (int thread = 0; thread < threads; thread++)
    workers[thread].pool = p;
  return arena_defer(a, pool_stop, p) ? p : NULL;
}
