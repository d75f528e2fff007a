/*
 * The bounds-checked reader under every parser. A read past the end gives zeros and is remembered, so a parser reads
 * a whole record and asks once. Numbers are little-endian unless `swapped` is set.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct cursor {
	const uint8_t *start, *at, *end;
	uint64_t origin; /* where `start` lies in the file, for messages */
	bool overran, swapped;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";

	return (struct cursor){ .start = start, .at = start, .end = start + size };
}

static inline size_t cursor_left(const struct cursor *in)
{
	return (size_t)(in->end - in->at);
}

static inline uint64_t cursor_offset(const struct cursor *in)
{
	return in->origin + (uint64_t)(in->at - in->start);
}

static inline bool cursor_overran(const struct cursor *in)
{
	return in->overran;
}

/* Steps over `size` bytes and returns them, or NULL if there are fewer. */
static inline const void *cursor_bytes(struct cursor *in, uint64_t size)
{
	if (UNLIKELY(size > cursor_left(in))) {
		in->at = in->end;
		in->overran = true;
		return NULL;
	}
	in->at += size;
	return in->at - size;
}

static inline uint64_t cursor_number(struct cursor *in, size_t size)
{
	const void *bytes = cursor_bytes(in, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return in->swapped ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint8_t cursor_u8(struct cursor *in)
{
	return (uint8_t)cursor_number(in, 1);
}

static inline uint16_t cursor_u16(struct cursor *in)
{
	return (uint16_t)cursor_number(in, 2);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
	return (uint32_t)cursor_number(in, 4);
}

static inline uint64_t cursor_u64(struct cursor *in)
{
	return cursor_number(in, 8);
}

/* Unsigned and signed LEB128. One of more than ten bytes counts as an overrun. */
uint64_t cursor_varint(struct cursor *in);
int64_t cursor_signed_varint(struct cursor *in);
/* A string that ends in a NUL, in place; "" if it has none. */
const char *cursor_string(struct cursor *in);
/* A cursor over the next `size` bytes, which `in` steps over. */
struct cursor cursor_slice(struct cursor *in, uint64_t size);

/* An error that says where the cursor stands. */
struct error *error_at(const struct cursor *in, const char *message) MAKES_ERROR;
