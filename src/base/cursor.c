#include "base/cursor.h"

#include <inttypes.h>

static uint64_t read_leb128(struct cursor *in, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_bytes(in, UINT64_MAX);
	return 0;
}

uint64_t cursor_varint(struct cursor *in)
{
	return read_leb128(in, false);
}

int64_t cursor_signed_varint(struct cursor *in)
{
	return (int64_t)read_leb128(in, true);
}

const char *cursor_string(struct cursor *in)
{
	const char *text = cursor_bytes(in, strnlen((const char *)in->at, cursor_left(in)) + 1);

	return text ? text : "";
}

struct cursor cursor_slice(struct cursor *in, uint64_t size)
{
	uint64_t origin = cursor_offset(in);
	const void *bytes = cursor_bytes(in, size);
	struct cursor slice = cursor_over(bytes, bytes ? size : 0);

	slice.origin = origin;
	slice.swapped = in->swapped;
	slice.overran = !bytes;
	return slice;
}

struct error *error_at(const struct cursor *in, const char *message)
{
	return error_new("%s (at offset %#" PRIx64 ")", message, cursor_offset(in));
}
