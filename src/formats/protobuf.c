#include "formats/protobuf.h"

#include <string.h>

typedef struct wire_field {
  wire_type type;
  uint64_t bits;
  message part;
} wire_field;

static bool give_up(message *m) {
  *m->damaged = true;
  m->size = 0;
  return false;
}

static bool take_bytes(message *m, uint64_t size, message *part) {
  if (size > m->size)
    return give_up(m);
  *part = (message){m->bytes, size, m->damaged};
  m->bytes += size;
  m->size -= size;
  return true;
}

static bool take_long_varint(message *m, uint64_t *bits) {
  *bits = 0;
  for (int shift = 0; shift < 64 && m->size > 0; shift += 7) {
    uint8_t byte = *m->bytes++;
    m->size--;
    *bits |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80)
      return true;
  }
  return give_up(m);
}

/* Nearly all tags and lengths are one byte. */
static inline bool take_varint(message *m, uint64_t *bits) {
  if (m->size == 0 || *m->bytes >= 0x80)
    return take_long_varint(m, bits);
  *bits = *m->bytes++;
  m->size--;
  return true;
}

static bool take_number(message *m, wire_type type, uint64_t *bits) {
  if (type == WIRE_VARINT)
    return take_varint(m, bits);
  if (type != WIRE_FIXED32 && type != WIRE_FIXED64)
    return give_up(m);
  message fixed;
  if (!take_bytes(m, type == WIRE_FIXED32 ? 4 : 8, &fixed))
    return false;
  *bits = 0;
  memcpy(bits, fixed.bytes, fixed.size);
  return true;
}

/* Skips to the next field with this number, and takes it. */
static bool take_field(message *m, int number, wire_field *f) {
  while (m->size > 0) {
    uint64_t tag;
    if (!take_varint(m, &tag) || tag >> 3 == 0)
      return give_up(m);
    f->type = tag & 7;
    bool whole = f->type == WIRE_BYTES
                     ? take_varint(m, &f->bits) && take_bytes(m, f->bits, &f->part)
                     : take_number(m, f->type, &f->bits);
    if (whole && tag >> 3 == (uint64_t)number)
      return true;
  }
  return false;
}

bool message_next(message *rest, int number, message *part) {
  wire_field f;
  if (!take_field(rest, number, &f))
    return false;
  if (f.type != WIRE_BYTES)
    return give_up(rest);
  *part = f.part;
  return true;
}

int64_t message_count(message m, int number) {
  int64_t count = 0;
  for (message part; message_next(&m, number, &part);)
    count++;
  return count;
}

message message_part(message m, int number) {
  message last = {.damaged = m.damaged};
  for (message part; message_next(&m, number, &part);)
    last = part;
  return last;
}

int64_t message_integer(message m, int number, int64_t fallback) {
  message_numbers numbers = numbers_in(m, number, WIRE_VARINT);
  int64_t last = fallback;
  for (uint64_t bits; numbers_next(&numbers, &bits);)
    last = (int64_t)bits;
  return last;
}

bool message_equals(message string, const char *chars) {
  return string.size == strlen(chars) &&
         (string.size == 0 || memcmp(string.bytes, chars, string.size) == 0);
}

message_numbers numbers_in(message m, int number, wire_type type) {
  return (message_numbers){.rest = m, .number = number, .type = type};
}

bool numbers_next(message_numbers *numbers, uint64_t *bits) {
  while (numbers->packed.size == 0) {
    wire_field f;
    if (!take_field(&numbers->rest, numbers->number, &f))
      return false;
    if (f.type == numbers->type) {
      *bits = f.bits;
      return true;
    }
    if (f.type != WIRE_BYTES)
      return give_up(&numbers->rest);
    numbers->packed = f.part;
  }
  return take_number(&numbers->packed, numbers->type, bits);
}

int64_t numbers_count(message_numbers numbers) {
  int64_t count = 0;
  for (uint64_t bits; numbers_next(&numbers, &bits);)
    count++;
  return count;
}
