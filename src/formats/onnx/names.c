#include "formats/onnx/names.h"

#include <string.h>

typedef struct name_slot {
  message name;
  void *entry;
} name_slot;

static uint64_t mix(uint64_t state, uint32_t word) {
  state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return state ^ state >> 32;
}

/* Seeded with the table's address, so that no file can choose names that collide. */
static size_t hash(const name_table *table, message name) {
  uint64_t state = mix((uintptr_t)table->slots, (uint32_t)name.size);
  uint32_t word;
  size_t at = 0;
  for (; at + sizeof word <= name.size; at += sizeof word) {
    memcpy(&word, name.bytes + at, sizeof word);
    state = mix(state, word);
  }
  for (word = 0; at < name.size; at++)
    word = word << 8 | name.bytes[at];
  return (size_t)mix(state, word);
}

static bool same_name(message a, message b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

/* The slot that holds the name, or the empty one where it would go. */
static name_slot *slot_for(const name_table *table, message name) {
  for (size_t probe = hash(table, name);; probe++) {
    name_slot *slot = &table->slots[probe & (table->capacity - 1)];
    if (!slot->entry || same_name(slot->name, name))
      return slot;
  }
}

void *names_find(const name_table *table, message name) {
  return table->count ? slot_for(table, name)->entry : NULL;
}

static linnet_status grow(name_table *table, arena *a, linnet_error *err) {
  name_table larger = {.count = table->count, .capacity = table->count ? 2 * table->capacity : 16};
  TRY_NEW(larger.slots, a, (int64_t)larger.capacity, err);
  for (size_t i = 0; i < table->capacity; i++)
    if (table->slots[i].entry)
      *slot_for(&larger, table->slots[i].name) = table->slots[i];
  *table = larger;
  return LINNET_OK;
}

linnet_status names_set(name_table *table, arena *a, message name, void *entry, linnet_error *err) {
  if (2 * table->count >= table->capacity)
    TRY(grow(table, a, err));
  name_slot *slot = slot_for(table, name);
  table->count += !slot->entry;
  *slot = (name_slot){name, entry};
  return LINNET_OK;
}

message name_from(const char *chars) {
  return (message){.bytes = (const uint8_t *)chars, .size = strlen(chars)};
}

phrase name_phrase(message name) {
  phrase plain = {{0}};
  if (name.size > 0)
    memcpy(plain.chars, name.bytes, name.size < sizeof plain ? name.size : sizeof plain - 1);
  return quoted(plain.chars);
}
