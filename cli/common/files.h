/* Reading and writing files. Each function fails with a message that names the file. */
#ifndef LINNET_CLI_FILES_H
#define LINNET_CLI_FILES_H

#include "common/support.h"

typedef struct content {
  const char *path;
  char *bytes; /* with a zero byte after them */
  size_t size;
} content;

/* Pipes are read too, and "-" is stdin. */
content read_file(const char *path);
bool starts_with(const content *file, const char *magic);

/* The lines of UTF-8 text, without their ends (LF, CRLF or CR), a byte-order mark, or blank lines
   at the end. They are cut out of the content in place. */
bool is_text(const content *file);
word_list lines_of(const content *file);

/* Follows links. False if either is NULL or missing. */
bool is_same_file(const char *path, const char *other);

/* Once the model's file is named, check_destination and create_file refuse to replace it. */
void protect_model(const char *path);
void check_destination(const char *path);

FILE *create_file(const char *path);
void finish_file(FILE *file, const char *path);

bool is_folder(const char *path);
void make_folders(const char *path);

/* What follows the last dot of a path's last part; empty if there is no dot. */
const char *extension_of(const char *path);

#endif
