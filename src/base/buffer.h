/* Bytes or text being put together in memory. A zeroed buffer is empty. Numbers are written little-endian. */
#pragma once

#include "base/array.h"

struct buffer {
	char *bytes;
	size_t size, capacity;
};

/* Makes room for `size` more bytes and returns where they go. The caller adds what it wrote to `buffer->size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (UNLIKELY(size >= buffer->capacity - buffer->size))
		buffer->bytes = array_grow(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1);
	return buffer->bytes + buffer->size;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void buffer_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

static inline void buffer_u8(struct buffer *buffer, uint8_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_u16(struct buffer *buffer, uint16_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_u32(struct buffer *buffer, uint32_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

static inline void buffer_u64(struct buffer *buffer, uint64_t value)
{
	buffer_append(buffer, &value, sizeof(value));
}

/* What cursor_varint() and cursor_string() read. */
void buffer_varint(struct buffer *buffer, uint64_t value);
void buffer_string(struct buffer *buffer, const char *text);

void buffer_fill(struct buffer *buffer, char byte, size_t count);
void buffer_decimal(struct buffer *buffer, uint64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The contents as a string, valid until the buffer next changes. */
char *buffer_terminated(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);

#define AUTO_BUFFER(name) CLEANUP(buffer_deinit) struct buffer name = { 0 }
