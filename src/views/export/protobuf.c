#include "views/export/protobuf.h"

#include "base/text.h"

/* One byte was kept for the size. The contents move in the rare case that it needs more. */
void protobuf_end(struct buffer *out, size_t start)
{
	size_t size = out->size - start;

	if (LIKELY(size < 0x80)) {
		out->bytes[start - 1] = (char)size;
		return;
	}

	AUTO_BUFFER(prefix);
	buffer_varint(&prefix, size);
	buffer_fill(out, 0, prefix.size - 1);
	memmove(out->bytes + start - 1 + prefix.size, out->bytes + start, size);
	memcpy(out->bytes + start - 1, prefix.bytes, prefix.size);
}

void protobuf_text(struct buffer *out, unsigned field, const char *text)
{
	size_t start = protobuf_begin(out, field);

	text_append_printable(out, text, strlen(text));
	protobuf_end(out, start);
}
