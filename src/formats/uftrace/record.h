/*
 * A record is a time, and a word of: 2 bits of type, 1 that says that a payload follows, 3 of magic, 10 of depth and 48
 * of address. The address is one inside the function, an event's number, or a count of lost records. Payloads are
 * padded to eight bytes.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"

enum record_type { RECORD_ENTRY, RECORD_EXIT, RECORD_LOST, RECORD_EVENT };

enum {
	RECORD_SIZE = 16,
	TYPE_MASK = 3,
	HAS_PAYLOAD = 4,
	MAGIC_MASK = 7 << 3,
	MAGIC = 5 << 3,
	LEVEL_SHIFT = 6,
	LEVELS = 1 << 10,
	ADDRESS_SHIFT = 16,
};

struct record {
	uint64_t time, word;
};

static inline struct record record_at(const void *bytes)
{
	struct record record;

	memcpy(&record, bytes, sizeof(record));
	return record;
}

/* The low bits of a word that has no payload. */
static inline uint16_t plain_bits(enum record_type type, int32_t level)
{
	return (uint16_t)(type | MAGIC | (uint32_t)level << LEVEL_SHIFT);
}

/* For a table of a power of two. */
static inline size_t address_slot(uint64_t address, size_t slots)
{
	return (address >> 4 ^ address >> 16) & (slots - 1);
}
