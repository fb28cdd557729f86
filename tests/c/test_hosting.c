/* Linnet as a guest in another's process: its buffers, forks, threads, signals and traps. */
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "running.h"

static float expected[RESULT_SIZE], actual[RESULT_SIZE];

/* Whether a new session gives the bits in `expected`. */
static bool gives_expected(linnet_model *model, int threads) {
  linnet_session *session = NULL;
  linnet_session_create(model, &(linnet_session_options){.threads = threads}, &session, NULL);
  bool right = session && run_bottleneck(session, actual, NULL) == LINNET_OK &&
               memcmp((char *)actual, (char *)expected, sizeof actual) == 0;
  linnet_session_free(session);
  return right;
}

static int work_out_expected(void **state) {
  (void)state;
  linnet_model *model = bottleneck_model(NULL);
  gives_expected(model, 1);
  memcpy(expected, actual, sizeof actual);
  linnet_model_free(model);
  return 0;
}

static void buffers_need_no_alignment(void **state) {
  (void)state;
  linnet_session *session = negating_session();
  const float numbers[] = {1, 2, 3, 4, 5, 6};
  _Alignas(float) char in[32];
  _Alignas(float) char out[32];
  float result[6];
  for (int offsets = 1; offsets < 32; offsets++) {
    bool by_columns = offsets / 16;
    const int64_t *strides = by_columns ? (int64_t[]){4, 8} : NULL;
    linnet_tensor input = {FLOAT_INFO(2, 3), in + offsets % 4, strides};
    linnet_tensor output = {FLOAT_INFO(2, 3), out + offsets / 4 % 4, strides};
    memcpy(input.data, numbers, sizeof numbers);
    memset(out, 'G', sizeof out);
    ASSERT_OK(linnet_run(session, &input, &output, &error));
    memcpy(result, output.data, sizeof result);
    assert_floats(&(linnet_tensor){FLOAT_INFO(6), result}, "float32[6]",
                  NUMBERS(-1, -2, -3, -4, -5, -6));
    assert_int_equal(((char *)output.data)[sizeof result], 'G');
    linnet_tensor_set(&input, 1, 7);
    assert_true(linnet_tensor_get(&input, 1) == 7);
  }
  linnet_session_free(session);
}

static void constants_need_no_alignment(void **state) {
  (void)state;
  _Alignas(float) char bytes[32];
  linnet_tensor given = {FLOAT_INFO(2, 2), bytes + 1, (int64_t[]){4, 8}};
  memcpy(given.data, (float[]){1, 2, 3, 4}, 4 * sizeof(float));
  linnet_graph *g = linnet_graph_create(NULL);
  linnet_graph_output(g, "y", linnet_graph_constant(g, &given));
  linnet_session *session = session_of(g, NULL);
  linnet_tensor output = {0};
  ASSERT_OK(linnet_run(session, NULL, &output, &error));
  assert_floats(&output, "float32[2,2]", NUMBERS(1, 3, 2, 4));
  linnet_session_free(session);
}

/* Two inputs and two outputs lie at every choice of offsets in one buffer. */
static void an_output_that_overlaps_any_input_is_refused(void **state) {
  (void)state;
  linnet_graph *g = linnet_graph_create(NULL);
  linnet_graph_output(g, "c", unary(g, LINNET_NEGATE, linnet_graph_input(g, "a", &FLOAT_INFO(2))));
  linnet_graph_output(g, "d", unary(g, LINNET_ABS, linnet_graph_input(g, "b", &FLOAT_INFO(4))));
  linnet_session *session = session_of(g, NULL);
  enum { PLACES = 9 };
  float memory[PLACES + 4] = {0};
  for (int choice = 0; choice < PLACES * PLACES * PLACES * PLACES; choice++) {
    linnet_tensor ports[4];
    for (int i = 0, rest = choice; i < 4; i++, rest /= PLACES)
      ports[i] = (linnet_tensor){FLOAT_INFO(i % 2 ? 4 : 2), memory + rest % PLACES};
    bool overlaps = false;
    for (int pair = 0; pair < 4; pair++) {
      const linnet_tensor *input = &ports[pair % 2], *output = &ports[2 + pair / 2];
      ptrdiff_t distance = (float *)output->data - (float *)input->data;
      overlaps |= distance < input->info.dims[0] && -distance < output->info.dims[0];
    }
    assert_int_equal(linnet_run(session, ports, ports + 2, NULL),
                     overlaps ? LINNET_ERROR_ARGUMENT : LINNET_OK);
  }
  linnet_session_free(session);
}

static void *allocate_or_cancel(void *context, size_t size, size_t alignment) {
  linnet_session **session = context;
  if (*session)
    linnet_session_cancel(*session);
  void *memory = NULL;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void release(void *context, void *memory, size_t size) {
  (void)context, (void)size;
  free(memory);
}

static void planning_can_be_cancelled_and_done_again(void **state) {
  (void)state;
  linnet_session *session = NULL, *to_cancel = NULL;
  linnet_model *model = bottleneck_model(
      &(linnet_model_options){.allocator = {allocate_or_cancel, release, &to_cancel}});
  ASSERT_OK(linnet_session_create(model, NULL, &session, &error));
  linnet_tensor input = {FLOAT_INFO(BATCH, HEIGHT, WIDTH, 8)};
  to_cancel = session;
  ASSERT_FAILS(linnet_session_prepare(session, &input, NULL, &error), LINNET_ERROR_CANCELLED,
               "cancelled");
  to_cancel = NULL;
  linnet_session_set_deadline(session, 1e-9);
  ASSERT_OK(linnet_session_prepare(session, &input, NULL, &error));
  linnet_session_set_deadline(session, 0);
  ASSERT_OK(run_bottleneck(session, actual, &error));
  assert_memory_equal(actual, expected, sizeof actual);
  linnet_session_free(session);
  linnet_model_free(model);
}

/* An allocator that can hold a thread up inside the library. */
typedef struct trap {
  long countdown;
  sem_t entered, may_leave;
  linnet_model *model;
  bool is_done;
} trap;

static void *allocate_or_wait(void *context, size_t size, size_t alignment) {
  trap *t = context;
  if (--t->countdown == 0) {
    sem_post(&t->entered);
    sem_wait(&t->may_leave);
  }
  void *memory = NULL;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void *plan_into_trap(void *context) {
  trap *t = context;
  linnet_session *session = NULL;
  linnet_session_create(t->model, NULL, &session, NULL);
  linnet_session_prepare(session, &(linnet_tensor){FLOAT_INFO(BATCH, HEIGHT, WIDTH, 8)}, NULL,
                         NULL);
  linnet_session_free(session);
  t->is_done = true;
  sem_post(&t->entered);
  return NULL;
}

static void a_fork_may_come_while_another_thread_plans(void **state) {
  (void)state;
  trap t = {0};
  for (long allocation = 1; !t.is_done; allocation += 1 + allocation / 2) {
    t = (trap){0};
    sem_init(&t.entered, 0, 0);
    sem_init(&t.may_leave, 0, 0);
    t.model =
        bottleneck_model(&(linnet_model_options){.allocator = {allocate_or_wait, release, &t}});
    t.countdown = allocation;
    pthread_t planner;
    assert_int_equal(pthread_create(&planner, NULL, plan_into_trap, &t), 0);
    sem_wait(&t.entered);
    pid_t child = fork();
    if (child == 0) {
      t.countdown = 0;
      alarm(60);
      _exit(gives_expected(t.model, 1) ? 0 : 1);
    }
    sem_post(&t.may_leave);
    pthread_join(planner, NULL);
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    linnet_model_free(t.model);
  }
}

static void a_thread_that_cannot_start_is_done_without(void **state) {
  (void)state;
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, SIZE_MAX / 4);
  assert_int_equal(pthread_setattr_default_np(&impossible), 0);
  linnet_model *model = bottleneck_model(NULL);
  bool right = gives_expected(model, 4);
  linnet_model_free(model);
  pthread_setattr_default_np(&usual);
  assert_true(right);
}

static void signal_handlers_and_the_mask_are_left_alone(void **state) {
  (void)state;
  static struct sigaction before[NSIG];
  sigset_t masks[2];
  pthread_sigmask(SIG_SETMASK, NULL, &masks[0]);
  for (int number = 1; number < NSIG; number++)
    sigaction(number, NULL, &before[number]);
  linnet_model *model = bottleneck_model(NULL);
  assert_true(gives_expected(model, 3));
  linnet_model_free(model);
  pthread_sigmask(SIG_SETMASK, NULL, &masks[1]);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction after = {0};
    sigaction(number, NULL, &after);
    assert_true(after.sa_handler == before[number].sa_handler);
    assert_int_equal(sigismember(&masks[0], number), sigismember(&masks[1], number));
  }
}

/* The logarithm of zero is folded as the graph is built, and the sum when it is planned. */
static void building_and_planning_ignore_the_callers_mode(void **state) {
  (void)state;
  fesetround(FE_UPWARD);
  int traps = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
  bool has_traps = feenableexcept(traps) != -1;
  linnet_graph *g = linnet_graph_create(NULL);
  linnet_value *x = linnet_graph_input(g, "x", &FLOAT_INFO(LINNET_DYNAMIC));
  linnet_value *zero = linnet_graph_constant(g, &(linnet_tensor){FLOAT_INFO(1), (float[]){0}});
  linnet_value *tiny = linnet_graph_constant(g, &(linnet_tensor){FLOAT_INFO(1), (float[]){1e-9F}});
  linnet_value *size =
      ADD(g, LINNET_OP_CAST, LINNET_INPUTS(ADD(g, LINNET_OP_SHAPE, LINNET_INPUTS(x))),
          .output_type = &FLOAT_INFO(1));
  linnet_graph_output(g, "logarithm", unary(g, LINNET_LOG, zero));
  linnet_graph_output(g, "sum", binary(g, LINNET_ADD, size, tiny));
  linnet_session *session = session_of(g, NULL);
  linnet_tensor input = {FLOAT_INFO(1), (float[]){0}};
  linnet_tensor outputs[2] = {0};
  ASSERT_OK(linnet_session_prepare(session, &input, NULL, &error));
  ASSERT_OK(linnet_run(session, &input, outputs, &error));
  volatile float one = 1;
  volatile float callers_sum = one + 1e-9F;
  bool keeps_traps = !has_traps || fedisableexcept(traps) == traps;
  fesetround(FE_TONEAREST);
  assert_true(keeps_traps && callers_sum > 1);
  assert_true(isinf(linnet_tensor_get(&outputs[0], 0)) && linnet_tensor_get(&outputs[1], 0) == 1);
  linnet_session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(buffers_need_no_alignment),
      cmocka_unit_test(constants_need_no_alignment),
      cmocka_unit_test(an_output_that_overlaps_any_input_is_refused),
      cmocka_unit_test(planning_can_be_cancelled_and_done_again),
      cmocka_unit_test(a_fork_may_come_while_another_thread_plans),
      cmocka_unit_test(a_thread_that_cannot_start_is_done_without),
      cmocka_unit_test(signal_handlers_and_the_mask_are_left_alone),
      cmocka_unit_test(building_and_planning_ignore_the_callers_mode),
  };
  return cmocka_run_group_tests(tests, work_out_expected, NULL);
}
