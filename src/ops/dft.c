/* The discrete Fourier transform: radix 2 where the length is a power of two, and otherwise
   Bluestein's convolution with a chirp, done by transforms of such a length. */
#include <complex.h>

#include "ops/walk.h"

static const field dft_fields[] = {
    FIELD(linnet_dft, inverse, FIELD_BOOL),
    FIELD(linnet_dft, one_sided, FIELD_BOOL),
};

static int64_t signal_length(const tensor_info *info) { return info->dims[info->rank - 2]; }

static linnet_status dft_shape(const node *n, tensor_info *out, linnet_error *err) {
  const linnet_dft *dft = n->descriptor;
  const tensor_info *x = node_input(n, 0);
  if (x->rank < 2 || x->dims[x->rank - 1] == 0 || x->dims[x->rank - 1] > 2 || signal_length(x) == 0)
    return node_error(err, n, "the signal must be [..., length, 1 or 2], not %s",
                      info_phrase(x).chars);
  shape_copy(out, x);
  out->dims[x->rank - 1] = 2;
  if (dft->one_sided && signal_length(x) > 0)
    out->dims[x->rank - 2] = signal_length(x) / 2 + 1;
  return LINNET_OK;
}

/* The length of the radix-2 transforms. */
static int64_t padded_length(int64_t length) {
  if ((length & (length - 1)) == 0)
    return length;
  int64_t padded = 1;
  while (padded < 2 * length - 1)
    padded *= 2;
  return padded;
}

static size_t dft_scratch_size(const node *n) {
  int64_t length = signal_length(node_input(n, 0));
  return scratch_bytes(2 * (2 * length + 3 * padded_length(length)));
}

static double dft_multiplies(const node *n) {
  const tensor_info *x = node_input(n, 0);
  double padded = (double)padded_length(signal_length(x));
  return (double)info_product(x, 0, x->rank - 2) * 2 * padded * log2(padded);
}

typedef struct transform {
  int64_t length, padded;
  double complex *twiddles, *chirp, *chirp_spectrum, *signal;
} transform;

static double complex unit_root(int64_t numerator, int64_t denominator) {
  return cexp(-2 * M_PI * I * ((double)numerator / (double)denominator));
}

/* Without the operator's care for infinities, which costs more than the product. */
static double complex times(double complex a, double complex b) {
  return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                           creal(a) * cimag(b) + cimag(a) * creal(b));
}

static void radix_two(const transform *t, double complex *xs) {
  int64_t length = t->padded;
  for (int64_t i = 1, mirror = 0; i < length; i++) {
    mirror ^= length - (length >> (1 + __builtin_ctzll((uint64_t)i)));
    if (i < mirror) {
      double complex swapped = xs[i];
      xs[i] = xs[mirror];
      xs[mirror] = swapped;
    }
  }
  for (int64_t half = 1, step = length / 2; half < length; half *= 2, step /= 2) {
    for (int64_t i = 0; i < half; i++) {
      double complex twiddle = t->twiddles[i * step];
      for (int64_t low = i; low < length; low += 2 * half) {
        double complex turned = times(xs[low + half], twiddle);
        xs[low + half] = xs[low] - turned;
        xs[low] += turned;
      }
    }
  }
}

static transform transform_of(int64_t length, void *scratch) {
  transform t = {length, padded_length(length)};
  t.twiddles = scratch_take(&scratch, 2 * t.padded);
  t.chirp = scratch_take(&scratch, 2 * length);
  t.chirp_spectrum = scratch_take(&scratch, 2 * t.padded);
  t.signal = scratch;
  for (int64_t i = 0; i < t.padded / 2; i++)
    t.twiddles[i] = unit_root(i, t.padded);
  if (t.padded == length)
    return t;
  for (int64_t i = 0; i < t.padded; i++)
    t.chirp_spectrum[i] = 0;
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), i++) {
    t.chirp[i] = unit_root(square, 2 * length);
    t.chirp_spectrum[i] = t.chirp_spectrum[(t.padded - i) % t.padded] = conj(t.chirp[i]);
  }
  radix_two(&t, t.chirp_spectrum);
  return t;
}

static void transform_signal(const transform *t) {
  double complex *xs = t->signal;
  if (t->padded == t->length) {
    radix_two(t, xs);
    return;
  }
  for (int64_t i = 0; i < t->padded; i++)
    xs[i] = i < t->length ? times(xs[i], t->chirp[i]) : 0;
  radix_two(t, xs);
  for (int64_t i = 0; i < t->padded; i++)
    xs[i] = conj(times(xs[i], t->chirp_spectrum[i]));
  radix_two(t, xs);
  for (int64_t i = 0; i < t->length; i++)
    xs[i] = times(conj(xs[i]), t->chirp[i]) / (double)t->padded;
}

/* The first and the middle bin of a real signal are real. Rounding must not give them a sign, on
   which a phase would jump between pi and -pi. */
static void drop_imaginary_noise(double complex *xs, int64_t length) {
  xs[0] = creal(xs[0]);
  if (length % 2 == 0)
    xs[length / 2] = creal(xs[length / 2]);
}

/* A real signal of an even length is transformed as a complex one of half that, whose parts are the
   even and the odd samples. This turns the result into the real one's bins, up to `half`. */
static void untangle(double complex *xs, int64_t half, const double complex *turns) {
  xs[half] = xs[0];
  for (int64_t i = 0; 2 * i <= half; i++) {
    double complex even = (xs[i] + conj(xs[half - i])) / 2;
    double complex odd = times(xs[i] - conj(xs[half - i]), turns[i]);
    xs[half - i] = conj(even - odd);
    xs[i] = even + odd;
  }
}

/* The inverse is the conjugate of the transform of the conjugate, over the length. */
static linnet_status dft_eval(const evaluation *e) {
  const linnet_dft *dft = e->node->descriptor;
  const tensor *x = &e->inputs[0];
  int64_t parts = x->info.dims[x->info.rank - 1];
  int64_t length = signal_length(&x->info), kept = signal_length(&e->outputs[0].info);
  bool halves = parts == 1 && length % 2 == 0;
  void *scratch = e->scratch;
  double complex *turns = scratch_take(&scratch, 2 * length);
  for (int64_t i = 0; halves && 4 * i <= length; i++)
    turns[i] = times(unit_root(i, length), -I / 2);
  transform t = transform_of(halves ? length / 2 : length, scratch);
  for (int64_t row = 0; row < info_product(&x->info, 0, x->info.rank - 2); row++) {
    double *numbers = (double *)t.signal;
    line_read(line_from(x, row * length * parts), length * parts, numbers);
    for (int64_t i = length - 1; parts == 1 && !halves && i >= 0; i--)
      t.signal[i] = numbers[i];
    for (int64_t i = 0; parts == 2 && dft->inverse && i < length; i++)
      t.signal[i] = conj(t.signal[i]);
    transform_signal(&t);
    if (halves)
      untangle(t.signal, t.length, turns);
    if (parts == 1)
      drop_imaginary_noise(t.signal, length);
    for (int64_t i = t.length + 1; halves && i < kept; i++)
      t.signal[i] = conj(t.signal[length - i]);
    for (int64_t i = 0; dft->inverse && i < kept; i++)
      t.signal[i] = conj(t.signal[i]) / (double)length;
    line_write(line_from(e->outputs, row * kept * 2), kept * 2, (const double *)t.signal);
  }
  return LINNET_OK;
}

const op op_dft = {
    .name = "dft",
    .fields = FIELDS(linnet_dft, dft_fields),
    .required_inputs = 1,
    .converts = true,
    .type = real_type,
    .shape = dft_shape,
    .partial_shape = partial_same_rank,
    .scratch_size = dft_scratch_size,
    .multiplies = dft_multiplies,
    .eval = dft_eval,
};
