#include "flat_writer.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = 4, MOST_BYTES = INT32_MAX };

/* Adds these bytes, or zeros for NULL, pads them to whole words, and returns their position. */
static size_t add_bytes(flat_writer *w, const void *bytes, size_t size) {
  size_t position = w->size;
  w->has_failed |= size > MOST_BYTES - position;
  size_t end = position + (size + WORD - 1) / WORD * WORD;
  if (!w->has_failed && end > w->capacity) {
    uint8_t *grown = realloc(w->bytes, end + end / 2);
    w->has_failed = !grown;
    w->bytes = grown ? grown : w->bytes;
    w->capacity = end + end / 2;
  }
  if (w->has_failed)
    return 0;
  size_t copied = bytes ? size : 0;
  if (copied)
    memcpy(w->bytes + position, bytes, copied);
  memset(w->bytes + position + copied, 0, end - position - copied);
  w->size = end;
  return position;
}

static void put(flat_writer *w, size_t position, const void *bytes, size_t size) {
  if (!w->has_failed)
    memcpy(w->bytes + position, bytes, size);
}

static void put_short(flat_writer *w, size_t position, size_t number) {
  put(w, position, &(uint16_t){(uint16_t)number}, sizeof(uint16_t));
}

static size_t get_number(const flat_writer *w, size_t position) {
  uint32_t number = 0;
  memcpy(&number, w->bytes + position, sizeof number);
  return number;
}

void flat_number(flat_writer *w, flat_slot slot, int32_t number) {
  put(w, slot, &number, sizeof number);
}

/* Tables and vectors alike are a leading word and then their contents, whose position this
   gives. */
static size_t add_child(flat_writer *w, flat_slot slot, size_t leading, const void *contents,
                        size_t size) {
  size_t position = add_bytes(w, &(uint32_t){(uint32_t)leading}, WORD);
  flat_number(w, slot, (int32_t)(position - slot));
  return add_bytes(w, contents, size);
}

flat_slot flat_begin(flat_writer *w, const char identifier[4]) {
  flat_slot root = add_bytes(w, NULL, WORD);
  add_bytes(w, identifier, WORD);
  return root;
}

flat_slots flat_table(flat_writer *w, flat_slot slot, int field_count) {
  size_t index_size = WORD + (size_t)field_count * sizeof(uint16_t);
  size_t field_bytes = (size_t)field_count * WORD;
  size_t index = add_bytes(w, NULL, index_size);
  put_short(w, index, index_size);
  put_short(w, index + sizeof(uint16_t), WORD + field_bytes);
  return (flat_slots){add_child(w, slot, w->size - index, NULL, field_bytes), index + WORD};
}

flat_slots flat_tables(flat_writer *w, flat_slot slot, int count) {
  return (flat_slots){add_child(w, slot, (size_t)count, NULL, (size_t)count * WORD)};
}

flat_slot flat_at(flat_writer *w, flat_slots parent, int number) {
  size_t offset = (size_t)number * WORD;
  if (parent.index)
    put_short(w, parent.index + (size_t)number * sizeof(uint16_t), WORD + offset);
  return parent.first + offset;
}

void flat_vector(flat_writer *w, flat_slot slot, const void *items, size_t count,
                 size_t item_size) {
  add_child(w, slot, count, items, count * item_size);
}

void flat_string(flat_writer *w, flat_slot slot, const char *text) {
  size_t length = text ? strlen(text) : 0;
  add_child(w, slot, length, text, length + 1);
}

void flat_append(flat_writer *w, flat_slot slot, const void *item, size_t size) {
  add_bytes(w, item, size);
  if (w->has_failed)
    return;
  size_t vector = slot + get_number(w, slot);
  flat_number(w, vector, (int32_t)get_number(w, vector) + 1);
}
