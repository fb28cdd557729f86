/* Runs a formula over a plane, piece by piece. */
#include <string.h>

#include "backends/cpu/elementwise/formula.h"

enum {
  WORKSPACE_BYTES = 32 * 1024, /* on the stack */
  LARGEST_PIECE = 1024,        /* elements */
  PIECE_GRAIN = 16,
  FEW_ROWS = 8,
};

void formula_choose_piece(formula *p, size_t widest_element) {
  size_t room = WORKSPACE_BYTES / widest_element / (size_t)(p->buffer_count + 1 + p->input_count);
  p->piece = room > LARGEST_PIECE ? LARGEST_PIECE : room / PIECE_GRAIN * PIECE_GRAIN;
  p->piece_bytes = p->piece * widest_element;
}

static bool is_one_run(const plane *p, size_t columns) {
  return p->row_step == p->column_step * (ptrdiff_t)columns;
}

/* Short rows leave lanes idle. A piece can be taken as one long row instead, at the price of
   copying each operand that is not one run of elements. One that is the same in every row is copied
   once. */
static bool should_flatten(const formula *self, const planes *p) {
  if (p->rows == 1)
    return false;
  size_t copied = 0, repeated = 0, lanes = self->isa->elementwise->lanes;
  for (int k = 0; k <= self->input_count; k++) {
    if (!is_one_run(&p->of[k], p->columns))
      *(p->of[k].row_step == 0 ? &repeated : &copied) += 1;
  }
  if (copied + repeated == 0)
    return true;
  if (p->columns >= 2 * lanes || p->rows < FEW_ROWS || p->columns > self->piece)
    return false;
  size_t idle = (0 - p->columns) & (lanes - 1);
  return copied * lanes < (size_t)self->instruction_count * (idle + lanes / 4);
}

/* Copies a piece of an input into a buffer. Equal rows are copied by doubling. */
static void stage(const formula *self, const plane *buffer, const plane *from, size_t rows,
                  size_t columns, size_t size) {
  size_t done = from->row_step == 0 ? 1 : rows, row_bytes = columns * size;
  self->isa->move->copy(buffer, from, done, columns, size);
  for (; done < rows; done *= 2)
    memcpy(buffer->data + done * row_bytes, buffer->data,
           (2 * done <= rows ? done : rows - done) * row_bytes);
}

static void execute(const formula *self, plane *slots, size_t rows, size_t columns) {
  elementwise_job job = {.rows = rows, .columns = columns};
  for (int index = 0; index < self->instruction_count; index++) {
    const instruction *i = &self->instructions[index];
    if (i->result != 0) {
      slots[i->result].column_step = i->result_size;
      slots[i->result].row_step = (ptrdiff_t)(i->result_size * columns);
    }
    job.output = &slots[i->result];
    for (int k = 0; k < MAX_ARITY; k++)
      job.inputs[k] = &slots[i->operands[k]];
    job.alpha = i->alpha;
    job.beta = i->beta;
    i->kernel(&job);
  }
}

typedef struct pass {
  const formula *formula;
  const planes *planes;
  bool is_flat;
  unsigned staged; /* a bit for each operand that goes through a buffer */
  char *staging;
  plane *slots;
} pass;

static void run_piece(const pass *s, size_t row, size_t column, size_t rows, size_t columns) {
  const formula *self = s->formula;
  plane output = {0};
  for (int k = 0; k <= self->input_count; k++) {
    const plane *whole = &s->planes->of[k];
    ptrdiff_t offset = (ptrdiff_t)row * whole->row_step + (ptrdiff_t)column * whole->column_step;
    s->slots[k].data = whole->data + offset;
    s->slots[k].row_step = whole->row_step;
    s->slots[k].column_step = whole->column_step;
    if (!(s->staged >> k & 1))
      continue;
    plane part = s->slots[k];
    size_t size = self->sizes[k];
    s->slots[k] = (plane){s->staging + (size_t)k * self->piece_bytes, (ptrdiff_t)(columns * size),
                          (ptrdiff_t)size};
    bool is_there = row > 0 && part.row_step == 0 && columns == s->planes->columns;
    if (k == 0)
      output = part;
    else if (!is_there)
      stage(self, &s->slots[k], &part, rows, columns, size);
  }
  execute(self, s->slots, s->is_flat ? 1 : rows, s->is_flat ? rows * columns : columns);
  if (output.data)
    self->isa->move->copy(&output, &s->slots[0], rows, columns, self->sizes[0]);
}

void formula_run(const void *context, const planes *p) {
  const formula *self = context;
  _Alignas(MEMORY_ALIGNMENT) char workspace[WORKSPACE_BYTES];
  plane slots[MAX_SLOTS];
  pass s = {self, p, should_flatten(self, p), .slots = slots};
  for (int k = 0; k <= self->input_count; k++) {
    const plane *of = &p->of[k];
    bool is_scattered = of->column_step != self->sizes[k] && (of->column_step != 0 || k == 0);
    if (is_scattered || (s.is_flat && !is_one_run(of, p->columns)))
      s.staged |= 1U << k;
  }
  for (int buffer = 0; buffer < self->buffer_count; buffer++)
    slots[MAX_SWEPT + buffer].data = workspace + (size_t)buffer * self->piece_bytes;
  s.staging = workspace + (size_t)self->buffer_count * self->piece_bytes;

  if (p->rows * p->columns <= self->piece || (self->buffer_count == 0 && s.staged == 0)) {
    run_piece(&s, 0, 0, p->rows, p->columns);
    return;
  }
  size_t width = p->columns < self->piece ? p->columns : self->piece, height = self->piece / width;
  if (s.is_flat && height > PIECE_GRAIN)
    height -= height % PIECE_GRAIN; /* so that every piece is whole vectors */
  for (size_t row = 0; row < p->rows; row += height)
    for (size_t column = 0; column < p->columns; column += width)
      run_piece(&s, row, column, p->rows - row < height ? p->rows - row : height,
                p->columns - column < width ? p->columns - column : width);
}
