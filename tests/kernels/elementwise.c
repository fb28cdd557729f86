/* The elementwise kernels against the expressions that define their functions. */
#include "backends/cpu/kernels/elementwise.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "harness.h"
#include "ops/functions.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
// clang-format off
#define REAL_CASE(id, name, ...) case id: return FIRST(__VA_ARGS__, );
#define INTEGER_CASE(id, name, real, integer) case id: return integer;
#define BITWISE_CASE(id, name, integer) case id: return integer;
// clang-format on
#define FIRST(first, ...) first
#define NO_CASE(...)
#define NAME_OF(id, name, ...) [id] = #name,

static const float ALPHA = -1, BETA = 2;
static const char *const unary_names[] = {UNARY_FUNCTIONS(NAME_OF, NAME_OF, NAME_OF)};
static const char *const binary_names[] = {BINARY_FUNCTIONS(NAME_OF, NAME_OF, NAME_OF)};

static double real_result(int arity, int function, double x, double y) {
  double alpha = ALPHA, beta = BETA;
  switch (arity == 1 ? function : -1) { UNARY_FUNCTIONS(REAL_CASE, REAL_CASE, NO_CASE) }
  switch (function) { BINARY_FUNCTIONS(REAL_CASE, REAL_CASE, NO_CASE) }
  return NAN;
}

/* The checks avoid the one quotient that overflows. */
#define quotient(x, y, is_signed) ((y) ? (uint64_t)((int64_t)(x) / (int64_t)(y)) : 0)
#define leftover(x, y, is_signed) ((y) ? (uint64_t)((int64_t)(x) % (int64_t)(y)) : 0)
#define integer_power(x, y) 0

static uint64_t integer_result(int arity, int function, uint64_t x, uint64_t y, uint64_t bits) {
  bool x_negative = (int64_t)x < 0, y_negative = (int64_t)y < 0, less = (int64_t)x < (int64_t)y;
  if (arity == 1 && function == LINNET_CLAMP)
    return (uint64_t)(int64_t)real_result(1, function, (double)(int64_t)x, 0);
  switch (arity == 1 ? function : -1) { UNARY_FUNCTIONS(NO_CASE, INTEGER_CASE, BITWISE_CASE) }
  switch (function) { BINARY_FUNCTIONS(NO_CASE, INTEGER_CASE, BITWISE_CASE) }
  return 0;
}

static float random_real(void) {
  static const float special[] = {0,      -0.0F, 1,        -1,        0.5F,   2,
                                  3,      88.5F, -88.5F,   1e30F,     -1e30F, 3e38F,
                                  1e-40F, 70000, INFINITY, -INFINITY, NAN};
  if (random_int(0, 7) == 0)
    return special[random_int(0, COUNT_OF(special) - 1)];
  return ldexpf(random_float(-1, 1), random_int(0, 3) ? random_int(0, 4) : random_int(-20, 14));
}

/* A job on guarded planes with gaps between their rows, of which one may repeat along rows. */
typedef struct {
  elementwise_job job;
  plane planes[1 + MAX_ARITY];
  size_t sizes[1 + MAX_ARITY], count;
} block;

static void *element(const block *b, int operand, size_t index) {
  const plane *p = &b->planes[operand];
  return p->data + (ptrdiff_t)(index / b->job.columns) * p->row_step +
         (ptrdiff_t)(index % b->job.columns) * p->column_step;
}

static void make_block(block *b, int arity, size_t in_size, size_t out_size) {
  *b = (block){.job = {.rows = (size_t)random_int(1, 4), .columns = (size_t)random_int(1, 70)}};
  b->job.alpha = ALPHA;
  b->job.beta = BETA;
  b->count = b->job.rows * b->job.columns;
  int repeating = random_int(1, 6);
  for (int k = 0; k <= arity; k++) {
    size_t size = b->sizes[k] = k == 0 ? out_size : k == 1 && arity == 3 ? 4 : in_size;
    size_t width = k == repeating ? 1 : b->job.columns, step = width + (size_t)random_int(0, 2);
    b->planes[k] = (plane){guarded_bytes(((b->job.rows - 1) * step + width) * size),
                           (ptrdiff_t)(step * size), k == repeating ? 0 : (ptrdiff_t)size};
    *(k == 0 ? &b->job.output : &b->job.inputs[k - 1]) = &b->planes[k];
  }
}

static float *real_at(const block *b, int operand, size_t index) {
  return element(b, operand, index);
}

static int64_t integer_at(const block *b, int operand, size_t index) {
  const void *at = element(b, operand, index);
  switch (b->sizes[operand]) {
  case 1: return *(const int8_t *)at;
  case 2: return *(const int16_t *)at;
  case 4: return *(const int32_t *)at;
  default: return *(const int64_t *)at;
  }
}

static void fill_reals(const block *b, int operand) {
  for (size_t i = 0; i < b->count; i++)
    *real_at(b, operand, i) = random_real();
}

/* Replaces some of the random bits with numbers from -limit to limit. */
static void add_small_integers(const block *b, int operand, int limit) {
  for (size_t i = 0; i < b->count; i++)
    if (random_int(0, 1))
      memcpy(element(b, operand, i), &(int64_t){random_int(-limit, limit)}, b->sizes[operand]);
}

/* Four units in the last place. Where a function is steep, the error may be that of its operand. */
static void expect_real(int arity, int function, float x, float y, float actual) {
  float expected = (float)real_result(arity, function, x, y);
  bool is_gelu = arity == 1 && function == LINNET_GELU;
  if (is_gelu && x == -INFINITY)
    expected = 0;
  double allowed = 4 * FLT_EPSILON * fabsf(expected) + 1e-36;
  if (arity == 1 && fabsf(x) < 100)
    allowed += fabs(real_result(1, function, x * (1 + (double)FLT_EPSILON), 0) - expected);
  if (arity == 1 && (function == LINNET_SIN || function == LINNET_COS || (is_gelu && x < -1)))
    allowed += 5e-8;
  if (!isfinite(expected) || !(fabs((double)actual - expected) <= allowed))
    expect_floats(&actual, &expected, 1, 0);
}

static void check_function(elementwise_function *kernel, carrier type, int arity, int function) {
  if (!kernel)
    return;
  bool gives_bool = arity == 1 ? function == LINNET_IS_NAN : function >= LINNET_EQUAL;
  size_t size = type == CARRIER_INT64 ? 8 : 4;
  begin_case("%s in carrier %d", (arity == 1 ? unary_names : binary_names)[function], type);
  block b;
  make_block(&b, arity, size, gives_bool ? 4 : size);
  for (int k = 1; k <= arity; k++)
    type == CARRIER_FLOAT32 ? fill_reals(&b, k)
                            : add_small_integers(&b, k, random_int(0, 1) ? 3 : 70);
  kernel(&b.job);
  for (size_t i = 0; i < b.count; i++) {
    if (type == CARRIER_FLOAT32) {
      expect_real(arity, function, *real_at(&b, 1, i), *real_at(&b, arity, i),
                  gives_bool ? (float)integer_at(&b, 0, i) : *real_at(&b, 0, i));
    } else {
      uint64_t expected = integer_result(arity, function, (uint64_t)integer_at(&b, 1, i),
                                         (uint64_t)integer_at(&b, arity, i), 8 * size);
      expect_bytes(element(&b, 0, i), &expected, b.sizes[0]);
    }
  }
}

static void check_logic(const elementwise_kernels *k, carrier type) {
  size_t size = type == CARRIER_INT64 ? 8 : 4;
  begin_case("truth, not and select in carrier %d", type);
  block truth, choice;
  make_block(&truth, 1, size, 4);
  add_small_integers(&truth, 1, 0);
  k->is_nonzero[type](&truth.job);
  k->logical_not(
      &(elementwise_job){truth.planes, {truth.planes}, truth.job.rows, truth.job.columns});
  for (size_t i = 0; i < truth.count; i++)
    expect_true(integer_at(&truth, 0, i) == (integer_at(&truth, 1, i) == 0));

  make_block(&choice, 3, size, size);
  for (size_t i = 0; i < choice.count; i++)
    *(int32_t *)element(&choice, 1, i) = random_int(0, 1);
  k->select[type](&choice.job);
  for (size_t i = 0; i < choice.count; i++)
    expect_bytes(element(&choice, 0, i), element(&choice, 3 - (int)integer_at(&choice, 1, i), i),
                 size);
}

static void check_conversion(const elementwise_kernels *k, carrier from, carrier to) {
  begin_case("carrier %d to %d", from, to);
  block b;
  make_block(&b, 1, from == CARRIER_INT64 ? 8 : 4, to == CARRIER_INT64 ? 8 : 4);
  if (from == CARRIER_FLOAT32)
    fill_reals(&b, 1);
  k->convert[from][to](&b.job);
  int64_t most = to == CARRIER_INT64 ? INT64_MAX : INT32_MAX;
  for (size_t i = 0; i < b.count; i++) {
    int64_t expected = integer_at(&b, 1, i);
    float x = *real_at(&b, 1, i);
    if (from == CARRIER_FLOAT32 && to != from)
      expected = fabsf(x) < (float)most ? (int64_t)x : x > 0 ? most : x < 0 ? -most - 1 : 0;
    if (to == CARRIER_FLOAT32 && to != from)
      expect_true(*real_at(&b, 0, i) == (float)expected);
    else
      expect_bytes(element(&b, 0, i), &expected, b.sizes[0]);
  }
}

static float from_half(int64_t half) {
  int exponent = half >> 10 & 31, fraction = half & 1023;
  float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                    : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                   : ldexpf((float)fraction, -24);
  return half < 0 ? -magnitude : magnitude;
}

static float rounded_to_half(float x) {
  if (!(fabsf(x) < 65520))
    return x * INFINITY;
  float unit = fabsf(x) < 0x1p-14F ? 0x1p-24F : ldexpf(1, ilogbf(x) - 10);
  return rintf(x / unit) * unit;
}

static void check_narrow_type(const elementwise_kernels *k, linnet_dtype dtype, size_t size,
                              int64_t kept_bits) {
  begin_case("widening and narrowing type %d", dtype);
  block up, down;
  make_block(&up, 1, size, 4);
  make_block(&down, 1, 4, size);
  fill_reals(&down, 1);
  k->widen[dtype](&up.job);
  k->narrow[dtype](&down.job);
  for (size_t i = 0; i < up.count; i++) {
    if (dtype == LINNET_FLOAT16)
      expect_floats(real_at(&up, 0, i), &(float){from_half(integer_at(&up, 1, i))}, 1, 0);
    else
      expect_true(integer_at(&up, 0, i) == (integer_at(&up, 1, i) & kept_bits));
  }
  for (size_t i = 0; i < down.count; i++) {
    if (dtype == LINNET_FLOAT16)
      expect_floats(&(float){from_half(integer_at(&down, 0, i))},
                    &(float){rounded_to_half(*real_at(&down, 1, i))}, 1, 0);
    else
      expect_bytes(element(&down, 0, i), element(&down, 1, i), size);
  }
}

static void check_packed(const elementwise_kernels *k, packed_function function) {
  begin_case("packed function %d", function);
  size_t size = function == PACKED_LEAST_SHORT ? 2 : 1;
  int64_t before = size == 2 ? random_int(0, 0xffff) : 0x101 * random_int(0, 0xff);
  int64_t after = size == 2 ? random_int(0, 0xffff) : 0x101 * random_int(0, 0xff);
  block b;
  make_block(&b, 2, size, size);
  b.job.alpha = (float)before;
  b.job.beta = (float)after;
  k->packed[function](&b.job);
  for (size_t i = 0; i < b.count; i++) {
    int64_t x = integer_at(&b, 1, i) ^ before, y = integer_at(&b, 2, i) ^ before;
    bool is_less = size == 2 ? (int16_t)x < (int16_t)y : (uint8_t)x < (uint8_t)y;
    int64_t expected = (function == PACKED_XOR ? x ^ y : is_less ? x : y) ^ after;
    expect_bytes(element(&b, 0, i), &expected, size);
  }
}

static void check_multiply_add(const elementwise_kernels *k) {
  begin_case("multiply and add");
  block b;
  make_block(&b, 3, 4, 4);
  for (int operand = 1; operand <= 3; operand++)
    fill_reals(&b, operand);
  k->multiply_add(&b.job);
  for (size_t i = 0; i < b.count; i++) {
    volatile float product = *real_at(&b, 1, i) * *real_at(&b, 2, i);
    expect_floats(real_at(&b, 0, i), &(float){ALPHA * product + BETA * *real_at(&b, 3, i)}, 1, 0);
  }
}

static void check_saturation(const elementwise_kernels *k, size_t size, float low, float high) {
  begin_case("saturating from %g to %g", low, high);
  block b;
  make_block(&b, 1, 4, size);
  fill_reals(&b, 1);
  b.job.alpha = low;
  b.job.beta = high;
  k->saturate[size](&b.job);
  for (size_t i = 0; i < b.count; i++) {
    float x = *real_at(&b, 1, i);
    expect_bytes(element(&b, 0, i), &(int){isnan(x) ? 0 : (int)fminf(fmaxf(x, low), high)}, size);
  }
}

static void check_unsigned(const elementwise_kernels *k) {
  begin_case("widening uint32, and shifting uint64");
  block up, shift;
  make_block(&up, 1, 4, 8);
  k->widen[LINNET_UINT32](&up.job);
  for (size_t i = 0; i < up.count; i++)
    expect_true(integer_at(&up, 0, i) == (uint32_t)integer_at(&up, 1, i));
  make_block(&shift, 2, 8, 8);
  add_small_integers(&shift, 2, 70);
  k->uint64_shift_right(&shift.job);
  for (size_t i = 0; i < shift.count; i++) {
    uint64_t x = (uint64_t)integer_at(&shift, 1, i), by = (uint64_t)integer_at(&shift, 2, i);
    expect_true((uint64_t)integer_at(&shift, 0, i) == (by < 64 ? x >> by : 0));
  }
}

void check_elementwise(const cpu_isa *isa) {
  const elementwise_kernels *k = isa->elementwise;
  for (carrier type = 0; type < CARRIER_COUNT; type++) {
    for (int function = 0; function < LINNET_UNARY_COUNT; function++)
      check_function(k->unary[type][function], type, 1, function);
    for (int function = 0; function < LINNET_BINARY_COUNT; function++)
      check_function(k->binary[type][function], type, 2, function);
    check_logic(k, type);
    for (carrier to = 0; to < CARRIER_COUNT; to++)
      check_conversion(k, type, to);
  }
  for (packed_function function = PACKED_NONE + 1; function < PACKED_FUNCTION_COUNT; function++)
    check_packed(k, function);
  check_multiply_add(k);
  check_saturation(k, 1, INT8_MIN, INT8_MAX);
  check_saturation(k, 2, 0, UINT16_MAX);
  check_unsigned(k);
  check_narrow_type(k, LINNET_FLOAT16, 2, 0);
  check_narrow_type(k, LINNET_INT8, 1, -1);
  check_narrow_type(k, LINNET_UINT8, 1, 0xff);
  check_narrow_type(k, LINNET_INT16, 2, -1);
  check_narrow_type(k, LINNET_UINT16, 2, 0xffff);
}

void bench_elementwise(const cpu_isa *isa) {
  enum { COUNT = 1024 };
  static const int functions[] = {LINNET_RELU, LINNET_HARD_SWISH, LINNET_EXP,  LINNET_LOG,
                                  LINNET_ERF,  LINNET_TANH,       LINNET_SILU, LINNET_SIGMOID,
                                  LINNET_GELU, LINNET_GELU_TANH,  LINNET_SIN};
  plane x = {(char *)guarded_floats(COUNT, -4, 4), 0, 4}, y = {guarded_bytes(4 * COUNT), 0, 4};
  elementwise_job job = {&y, {&x, &x}, 1, COUNT};
  for (int i = 0; i < COUNT_OF(functions); i++)
    BENCH (COUNT, "%s", unary_names[functions[i]])
      isa->elementwise->unary[CARRIER_FLOAT32][functions[i]](&job);
  BENCH (COUNT, "add")
    isa->elementwise->binary[CARRIER_FLOAT32][LINNET_ADD](&job);
}
