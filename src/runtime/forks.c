/* Finds pairs of independent branches to run side by side, where each holds a step that cannot be
   cut, as the two directions of a recurrent layer do. */
#include <math.h>

#include "runtime/schedule.h"

enum { LONGEST_BRANCH = 4 };
/* Forking costs a meeting of the threads, and moves one branch's input and result. */
#define FORK_SECONDS 3e-6

static bool can_be_cut(const step *s) {
  return s->rows > s->row_grain || (s->channel_grain && s->channels > s->channel_grain);
}

static bool can_be_in_branch(const task *t) {
  for (int i = 0; i < t->step_count; i++)
    if (!can_be_cut(t->steps[i].step) && !t->steps[i].step->runs_anywhere)
      return false;
  return !t->chain;
}

/* The time that no number of threads would shorten. */
static double uncut_seconds(const task *tasks, int count) {
  double seconds = 0;
  for (const task *t = tasks; t != tasks + count; t++)
    for (int i = 0; i < t->step_count; i++)
      seconds += can_be_cut(t->steps[i].step) ? 0 : step_seconds(t->steps[i].step);
  return seconds;
}

static bool writes_into(const schedule *s, const task *t, const value *root) {
  for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
    for (const operand *o = p->step->outputs; o != p->step->outputs + p->step->output_count; o++)
      if (o->value && s->places[o->value->id].root == root)
        return true;
  return false;
}

static bool depends_on(const schedule *s, const task *t, const task *earlier) {
  for (const placed_step *p = t->steps; p != t->steps + t->step_count; p++)
    for (const operand *o = p->step->inputs; o != p->step->inputs + p->step->input_count; o++)
      if (o->value && writes_into(s, earlier, s->places[o->value->id].root))
        return true;
  return false;
}

/* The time saved by running `length` tasks beside as many that follow them; 0 if that cannot be. */
static double saving(const schedule *s, const task *first, int length, int threads) {
  const task *second = first + length;
  for (int i = 0; i < length; i++) {
    if (!can_be_in_branch(&first[i]) || !can_be_in_branch(&second[i]))
      return 0;
    for (int earlier = 0; earlier < length; earlier++)
      if (depends_on(s, &second[i], &first[earlier]))
        return 0;
  }
  double seconds[] = {tasks_seconds(first, length), tasks_seconds(second, length)};
  double uncut = uncut_seconds(first, 2 * length);
  double in_turn = uncut + (seconds[0] + seconds[1] - uncut) / threads;
  return in_turn - fmax(seconds[0], seconds[1]) - FORK_SECONDS;
}

void schedule_forks(schedule *s, const engine *e) {
  for (int first = 0; first < s->task_count; first++) {
    task *t = &s->tasks[first];
    double best = 0;
    for (int length = 1; length <= LONGEST_BRANCH && first + 2 * length <= s->task_count;
         length++) {
      double seconds = saving(s, t, length, e->threads);
      if (seconds > best) {
        best = seconds;
        t->branch_length = length;
      }
    }
    for (int i = 0; i < 2 * t->branch_length; i++)
      t[i].left_in_fork = 2 * t->branch_length - i;
    first += t->branch_length ? 2 * t->branch_length - 1 : 0;
  }
}
