#include "backends/cpu/products/paired.h"

#include <string.h>

/* Those that come first, and are as wide as the tile. */
static size_t full_panels(const product *p) { return p->columns / PAIRED_PANEL_COLUMNS; }

const paired_kernels *paired_choose(const cpu_isa *isa, const product *p) {
  /* Scaling a row costs what the tile saves on one panel, and short rows are seldom balanced. */
  enum { FEWEST_PANELS = 2, LEAST_DEPTH = 64 };
  enum { MOST_DEPTH = 8192 }; /* which bounds the scratch memory */
  bool suits = isa->has_spare_adders && p->tile->columns == PAIRED_PANEL_COLUMNS &&
               p->depth % PAIRED_DEPTH_UNIT == 0 && full_panels(p) >= FEWEST_PANELS &&
               product_whole_depth(p) >= LEAST_DEPTH && product_whole_depth(p) <= MOST_DEPTH;
  return suits ? isa->paired : NULL;
}

/* The balance is a paired_panel for each full panel, and then the strengths. */
static size_t strengths_offset(const product *p) {
  return full_panels(p) * sizeof(paired_panel) / sizeof(float);
}

size_t paired_balance_size(const product *p) {
  return strengths_offset(p) + (size_t)round_up((int64_t)product_whole_depth(p), LINE_FLOATS);
}

void paired_balance(const paired_kernels *kernels, const product *p, const float *panels,
                    float *balance) {
  size_t depth = product_whole_depth(p);
  float *strengths = balance + strengths_offset(p), total = 0;
  for (size_t i = strengths_offset(p); i < paired_balance_size(p); i++)
    balance[i] = 1;
  for (size_t i = 0; i < full_panels(p); i++)
    kernels->balance_panel((paired_panel *)balance + i, strengths,
                           panels + product_panel_at(p, i * PAIRED_PANEL_COLUMNS).offset, depth);
  for (size_t d = 0; d < depth; d++)
    total += strengths[d];
  /* Then hardly a row would be balanced, as with weights that were once integers. */
  if (total < 3 * sqrtf((float)depth))
    memset(balance, 0, full_panels(p) * sizeof(paired_panel));
}

static bool has_balanced_panel(const paired_product *paired) {
  for (size_t i = 0; i < full_panels(paired->product); i++)
    if (((const paired_panel *)paired->balance)[i].is_balanced)
      return true;
  return false;
}

static size_t scaled_step(const product *p) {
  return (size_t)odd_cache_lines(
      (int64_t)(product_whole_depth(p) + sizeof(paired_row) / sizeof(float)));
}

size_t paired_scratch_size(const product *p, size_t rows) {
  return rows * scaled_step(p) * sizeof(float);
}

static bool is_balanced(const matrix_rows *scaled, size_t row) {
  const char *start = (const char *)scaled->first + (ptrdiff_t)row * scaled->step;
  return ((const paired_row *)(start + scaled->depth))->is_balanced;
}

/* The end of the run of rows that are, or are not, balanced. */
static size_t run_end(const matrix_rows *scaled, size_t first) {
  size_t end = first + 1;
  while (end < scaled->count && is_balanced(scaled, end) == is_balanced(scaled, first))
    end++;
  return end;
}

static matrix_job job_slice(matrix_job job, size_t skipped, size_t count) {
  job.rows = rows_slice(job.rows, skipped, count);
  job.finish = finish_at(job.finish, (ptrdiff_t)skipped, 0);
  return job;
}

static void run_paired(const paired_product *paired, matrix_job job, const paired_panel *balance) {
  product_share shares[2];
  product_share_rows(paired->product, paired->kernels->tile, job.panel, job.rows.count, shares);
  for (const product_share *share = shares; share < shares + 2; share++) {
    paired_job part = {job_slice(job, share->first_row, share->rows), balance};
    part.matrix.prefetch = share->prefetch;
    share->multiply(&part.matrix);
  }
}

/* The rows before `first_end` are alike, and most often that is all of them. */
static void run_panel(const paired_product *paired, const matrix_job *plain,
                      const matrix_rows *scaled, size_t first_end, const paired_panel *balance) {
  matrix_job job = *plain;
  job.rows = *scaled;
  for (size_t first = 0, end; first < scaled->count; first = end) {
    end = first ? run_end(scaled, first) : first_end;
    if (is_balanced(scaled, first)) {
      run_paired(paired, job_slice(job, first, end - first), balance);
    } else {
      matrix_job part = job_slice(*plain, first, end - first);
      product_run_panel(paired->product, paired->product->tile, &part);
    }
  }
}

void paired_run_columns(const paired_product *paired, const matrix_rows *rows,
                        const float_finish *finish, range columns, float *scratch) {
  const product *p = paired->product;
  if (!has_balanced_panel(paired)) {
    product_run_columns(p, paired->panels, rows, finish, (size_t)columns.begin,
                        (size_t)columns.end);
    return;
  }
  paired->kernels->scale_rows(scratch, scaled_step(p), rows, paired->balance + strengths_offset(p));
  matrix_rows scaled = product_rows(p, scratch, rows->count, (ptrdiff_t)scaled_step(p));
  scaled.depth = product_whole_depth(p) * sizeof(float);
  size_t first_end = run_end(&scaled, 0);
  for (size_t column = (size_t)columns.begin; column < (size_t)columns.end;
       column += PAIRED_PANEL_COLUMNS) {
    size_t index = column / PAIRED_PANEL_COLUMNS;
    const paired_panel *balance = (const paired_panel *)paired->balance + index;
    for (size_t byte = 0; byte < sizeof *balance; byte += CACHE_LINE)
      __builtin_prefetch((const char *)(balance + 1) + byte);
    matrix_job job = product_job(p, paired->panels, rows, finish, column);
    if (index < full_panels(p) && balance->is_balanced)
      run_panel(paired, &job, &scaled, first_end, balance);
    else
      product_run_panel(p, product_panel_at(p, column).tile, &job);
  }
}
