/* Writes the wire format of Protocol Buffers. */
#pragma once

#include "base/buffer.h"

enum wire_type { WIRE_VARINT = 0, WIRE_SIZED = 2 };

static inline void protobuf_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_varint(out, field << 3 | WIRE_VARINT);
	buffer_varint(out, value);
}

/* Opens a message, a string or a packed list, whose contents the caller appends. The result is for protobuf_end(). */
static inline size_t protobuf_begin(struct buffer *out, unsigned field)
{
	buffer_varint(out, field << 3 | WIRE_SIZED);
	buffer_u8(out, 0);
	return out->size;
}

void protobuf_end(struct buffer *out, size_t start);

/* A string must be UTF-8, and its reader may print it, so it is written as for a terminal. */
void protobuf_text(struct buffer *out, unsigned field, const char *text);
