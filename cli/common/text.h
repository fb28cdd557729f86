/* Text for people: safe names, shapes, amounts and aligned tables. */
#ifndef LINNET_CLI_TEXT_H
#define LINNET_CLI_TEXT_H

#include "common/support.h"

#include <wchar.h>

/* Takes one UTF-8 character off the front of a non-empty text. A bad byte gives WEOF. */
wint_t next_character(const char **text);

/* Names come from files, and must not be able to steer a terminal. These replace bad bytes, and
   control characters other than those `kept`, with '?': in place, or in a copy. */
void make_printable(char *text, const char *kept);
const char *printable(const char *text);

const char *type_text(const linnet_tensor_info *info); /* "float32 [1, ?, 3]" */
const char *quantization_text(const linnet_quantization *quantization);
const char *seconds_text(double seconds);
const char *bytes_text(double bytes);

/* Prints rows whose cells are separated by tabs, indented and in columns. `alignment` has a letter
   per column: 'l' for left, or 'r' for right. */
void print_table(const word_list *rows, const char *alignment);

#endif
