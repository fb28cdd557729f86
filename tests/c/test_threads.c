/* The thread pool, the cutting of work, and the choice between running alone and sharing. */
#include <stdatomic.h>

#include "base/pool.h"
#include "runtime/pace.h"
#include "runtime/tile.h"
#include "testing.h"

enum { JOBS = 6, MOST_TILES = 19 };
static const int tiles[JOBS] = {2, 1, MOST_TILES, 3, 2, 7};

typedef struct tally {
  int *calls; /* [JOBS, MOST_TILES]; plain, so that a sanitizer sees any race */
  atomic_int *faults;
} tally;

static void count_call(const void *context, int job, int index, int thread) {
  const tally *t = context;
  *t->faults += thread >= tiles[job];
  int calls = ++t->calls[job * MOST_TILES + index];
  for (int before = 0; job > 0 && before < tiles[job - 1]; before++)
    *t->faults += t->calls[(job - 1) * MOST_TILES + before] != calls;
}

static void each_tile_runs_once_after_the_job_before(void **state) {
  (void)state;
  enum { RUNS = 5000 };
  for (int threads = 1; threads <= 5; threads++) {
    fixture f;
    fixture_begin(&f);
    pool *p = pool_create(&f.arena, threads);
    pool_prepare(p, (threads + 1) / 2);
    int calls[JOBS * MOST_TILES] = {0};
    atomic_int faults = 0;
    for (int run = 0; run < RUNS; run++) {
      pool_prepare(p, run < RUNS / 2 ? 1 : threads);
      pool_run(p, count_call, &(tally){calls, &faults}, tiles, JOBS);
    }
    assert_int_equal(faults, 0);
    for (int i = 0; i < JOBS * MOST_TILES; i++)
      assert_int_equal(calls[i], i % MOST_TILES < tiles[i / MOST_TILES] ? RUNS : 0);
    fixture_end(&f);
  }
}

static void cuts_are_near_even_and_leave_no_piece_empty(void **state) {
  (void)state;
  assert_int_equal(range_cut(33, 8, 2, 0).end, 16);
  for (int size = 1; size < 70; size++)
    for (int grain = 1; grain < 10; grain++)
      for (int cuts = 1; cuts <= ceil_div(size, grain); cuts++) {
        range piece = {0, 0};
        for (int i = 0; i < cuts; i++) {
          range next = range_cut(size, grain, cuts, i);
          assert_true(next.begin == piece.end && next.begin % grain == 0 && next.end > next.begin);
          piece = next;
        }
        assert_int_equal(piece.end, size);
      }
}

/* Makes runs that take these microseconds, and gives the part of them that were shared. */
static double part_shared(pace *p, int runs, double alone, double shared) {
  int count = 0;
  for (int run = 0; run < runs; run++) {
    count += p->shares;
    pace_note_run(p, 1e-6 * (p->shares ? shared : alone));
  }
  return (double)count / runs;
}

static void the_faster_way_is_followed_and_the_other_seldom_tried(void **state) {
  (void)state;
  pace p = {0};
  assert_true(part_shared(&p, 1000, 30, 20) > 0.85);
  assert_true(part_shared(&p, 50000, 30, 20) > 0.99);
  part_shared(&p, 5000, 30, 45);
  double tried = part_shared(&p, 50000, 30, 45);
  assert_true(tried > 0 && tried < 0.01);
}

static void a_slight_gain_does_not_occupy_other_cores(void **state) {
  (void)state;
  assert_true(part_shared(&(pace){.shares = true}, 5000, 500, 495) < 0.01);
}

static void a_stalled_run_misleads_only_briefly(void **state) {
  (void)state;
  for (int runs = 0; runs < 30; runs++) {
    pace p = {.shares = true};
    part_shared(&p, runs + 1, 500, 300);
    pace_note_run(&p, 0.1);
    assert_true(part_shared(&p, 500, 500, 300) > 0.9);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_tile_runs_once_after_the_job_before),
      cmocka_unit_test(cuts_are_near_even_and_leave_no_piece_empty),
      cmocka_unit_test(the_faster_way_is_followed_and_the_other_seldom_tried),
      cmocka_unit_test(a_slight_gain_does_not_occupy_other_cores),
      cmocka_unit_test(a_stalled_run_misleads_only_briefly),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
