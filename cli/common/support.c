/* Failing, allocating and timing, as suits a program that does one job and exits. */
#include "common/support.h"

#include "common/progress.h"
#include "common/text.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static jmp_buf *recovery;
static char message[2 * sizeof(linnet_error)];

const char *latest_message(void) { return message; }

static void print_message(const char *prefix, const char *pattern, va_list arguments) {
  vsnprintf(message, sizeof message, pattern, arguments);
  make_printable(message, "\n");
  fflush(stdout);
  hide_progress();
  fprintf(stderr, "%s%s\n", prefix, message);
}

void note(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  print_message("", pattern, arguments);
  va_end(arguments);
}

void fail(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  print_message("linnet: ", pattern, arguments);
  va_end(arguments);
  if (recovery)
    longjmp(*recovery, 1);
  exit(EXIT_FAILURE);
}

void fail_usage(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  print_message("linnet: ", pattern, arguments);
  va_end(arguments);
  exit(EXIT_USAGE);
}

bool attempt(void (*work)(void *), void *context) {
  jmp_buf here, *outer = recovery;
  volatile bool succeeded = false;
  recovery = &here;
  if (setjmp(here) == 0) {
    work(context);
    succeeded = true;
  }
  recovery = outer;
  return succeeded;
}

void check(linnet_status status, const linnet_error *error) {
  if (status)
    fail("%s", error->message);
}

/* Blocks stay linked, newest first. */
typedef struct block {
  struct block *previous;
  void (*cleanup)(void *);
  void *argument;
  alignas(max_align_t) char bytes[];
} block;

static block *volatile newest_block;

void *allocate(size_t count, size_t size) {
  bool fits = size == 0 || count <= (PTRDIFF_MAX - sizeof(block)) / size;
  block *fresh = fits ? calloc(1, sizeof(block) + count * size) : NULL;
  if (!fresh)
    fail("out of memory");
  fresh->previous = newest_block;
  newest_block = fresh;
  return fresh->bytes;
}

const void *memory_mark(void) { return newest_block; }

void memory_release(const void *mark) {
  while (newest_block != mark) {
    block *released = newest_block;
    newest_block = released->previous;
    if (released->cleanup)
      released->cleanup(released->argument);
    free(released);
  }
}

void defer(void (*cleanup)(void *), void *argument) {
  allocate(0, 0);
  newest_block->cleanup = cleanup;
  newest_block->argument = argument;
}

char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
  va_end(arguments);
  char *text = allocate(size, 1);
  va_start(arguments, pattern);
  vsnprintf(text, size, pattern, arguments);
  va_end(arguments);
  return text;
}

void *grow(void *items, size_t count, size_t item_size) {
  /* The capacity is always the next power of two. */
  if (count & (count - 1))
    return items;
  void *larger = allocate(count ? 2 * count : 1, item_size);
  return count ? memcpy(larger, items, count * item_size) : larger;
}

void append_word(word_list *list, const char *word) {
  if (!list->words)
    list->words = grow(NULL, 0, sizeof *list->words);
  list->words[list->count++] = word;
  list->words = grow(list->words, list->count, sizeof *list->words);
}

void split_words(word_list *list, const char *text, const char *separators) {
  for (char *rest = format("%s", text); rest;)
    append_word(list, strsep(&rest, separators));
}

const char *join_words(const word_list *list, const char *separator) {
  size_t size = 1;
  for (int i = 0; i < list->count; i++)
    size += strlen(separator) + strlen(list->words[i]);
  char *text = allocate(size, 1), *end = text;
  for (int i = 0; i < list->count; i++)
    end = stpcpy(stpcpy(end, i ? separator : ""), list->words[i]);
  return text;
}

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}
