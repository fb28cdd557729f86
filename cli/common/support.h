/* Failing, allocating and timing, as suits a program that does one job and exits. */
#ifndef LINNET_CLI_SUPPORT_H
#define LINNET_CLI_SUPPORT_H

#include <linnet/linnet.h>
#include <stdio.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, index + 1)))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { EXIT_USAGE = 2 };

/* Print "linnet: MESSAGE" on stderr, and exit with EXIT_FAILURE or EXIT_USAGE. */
_Noreturn void fail(const char *pattern, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const char *pattern, ...) PRINTF_LIKE(1);

/* Prints a line on stderr, in place of the progress bar if one is showing. */
void note(const char *pattern, ...) PRINTF_LIKE(1);

/* Fails with the error's message unless the status is LINNET_OK. */
void check(linnet_status status, const linnet_error *error);

/* Does `work`, and says whether it got through: a `fail` within it prints its message and returns
   here. */
bool attempt(void (*work)(void *context), void *context);
const char *latest_message(void);

/* Zeroed memory, and formatted text, that last until the program exits or the memory is
   released. */
void *allocate(size_t count, size_t size);
char *format(const char *pattern, ...) PRINTF_LIKE(1);

/* Releasing a mark frees all that was allocated after it, and calls what was deferred after it. */
const void *memory_mark(void);
void memory_release(const void *mark);
void defer(void (*cleanup)(void *), void *argument);

/* Makes room in a growing array for item number `count`, and returns the array. */
void *grow(void *items, size_t count, size_t item_size);

/* `words` ends in NULL, and is NULL itself while the list is empty. */
typedef struct word_list {
  int count;
  const char **words;
} word_list;

void append_word(word_list *list, const char *word);

/* Appends the parts of `text` that lie between separators. */
void split_words(word_list *list, const char *text, const char *separators);
const char *join_words(const word_list *list, const char *separator);

double clock_seconds(void);

#endif
