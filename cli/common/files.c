/* Reading and writing files. */
#include "common/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

content read_file(const char *path) {
  enum { LEAST_ROOM = 1 << 12 };
  content file = {path};
  FILE *stream = fopen(strcmp(path, "-") == 0 ? "/dev/stdin" : path, "rb");
  struct stat status;
  size_t room = LEAST_ROOM; /* pipes tell no size */
  if (stream && fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode))
    room += status.st_size;
  for (; stream && !feof(stream) && !ferror(stream); room *= 2) {
    char *larger = allocate(room, 1);
    file.bytes = file.size ? memcpy(larger, file.bytes, file.size) : larger;
    file.size += fread(file.bytes + file.size, 1, room - file.size, stream);
  }
  int cause = !stream || ferror(stream) ? errno : 0;
  if (stream)
    fclose(stream);
  if (cause)
    fail("cannot read %s: %s", path, strerror(cause));
  return file;
}

bool starts_with(const content *file, const char *magic) {
  return strncmp(file->bytes, magic, strlen(magic)) == 0;
}

bool is_text(const content *file) {
  return strlen(file->bytes) == file->size && mbstowcs(NULL, file->bytes, 0) != (size_t)-1;
}

word_list lines_of(const content *file) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  if (!is_text(file))
    fail("%s is not UTF-8 text; save it as UTF-8", file->path);
  char *rest = file->bytes + (starts_with(file, byte_order_mark) ? strlen(byte_order_mark) : 0);
  word_list lines = {0};
  while (rest[strspn(rest, " \t\r\n")]) {
    append_word(&lines, rest);
    char *end = rest + strcspn(rest, "\r\n");
    size_t returns = strspn(end, "\r");
    rest = end + (end[returns] == '\n' ? returns + 1 : returns > 0);
    *end = '\0';
  }
  return lines;
}

bool is_same_file(const char *path, const char *other) {
  struct stat a, b;
  return path && other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

static const char *model_path;

void protect_model(const char *path) { model_path = path; }

void check_destination(const char *path) {
  if (is_same_file(path, model_path))
    fail("cannot write %s: it is the model's own file, which would be lost", path);
}

FILE *create_file(const char *path) {
  check_destination(path);
  FILE *file = fopen(path, "wb");
  if (!file)
    fail("cannot write %s: %s", path, strerror(errno));
  return file;
}

void finish_file(FILE *file, const char *path) {
  bool has_failed = ferror(file);
  if (fclose(file) != 0 || has_failed)
    fail("cannot write %s: %s", path, strerror(errno));
}

bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

void make_folders(const char *path) {
  char *partial = format("%s/", path);
  for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(partial, 0777) != 0 && errno != EEXIST)
      fail("cannot make the folder %s: %s", partial, strerror(errno));
    *slash = '/';
  }
}

const char *extension_of(const char *path) {
  const char *dot = strrchr(basename(path), '.');
  return dot ? dot + 1 : "";
}
