#include "views/text/values.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

/* Integers of no stated format are printed in hex beyond this. */
enum { DECIMAL_LIMIT = 100000 };

static void append_signed(struct buffer *out, int64_t number)
{
	if (number < 0)
		buffer_u8(out, '-');
	buffer_decimal(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void append_hex(struct buffer *out, const struct value *value)
{
	buffer_printf(out, "%#" PRIx64, value->number);
}

static void append_decimal(struct buffer *out, const struct value *value)
{
	if (value_is_signed(value))
		append_signed(out, value_signed(value));
	else
		buffer_decimal(out, value->number);
}

static void append_integer(struct buffer *out, const struct value *value)
{
	int64_t number = value_is_widened(value) ? (int32_t)value->number : value_signed(value);

	if (number >= -DECIMAL_LIMIT && number <= DECIMAL_LIMIT)
		append_signed(out, number);
	else
		append_hex(out, value);
}

static void append_unsigned(struct buffer *out, const struct value *value)
{
	(value->number <= DECIMAL_LIMIT ? append_decimal : append_hex)(out, value);
}

static void append_octal(struct buffer *out, const struct value *value)
{
	buffer_printf(out, "%#" PRIo64, value->number);
}

static void append_escaped(struct buffer *out, const char *text, size_t size)
{
	static const char *const escapes[] = {
		[0] = "\\0", ['\b'] = "\\b", ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r"
	};
	size_t start = 0;

	for (size_t at = 0; at < size; at++) {
		uint8_t byte = (uint8_t)text[at];

		if (byte < COUNT_OF(escapes) && escapes[byte]) {
			text_append_printable(out, text + start, at - start);
			buffer_text(out, escapes[byte]);
			start = at + 1;
		}
	}
	text_append_printable(out, text + start, size - start);
}

static void append_character(struct buffer *out, const struct value *value)
{
	buffer_u8(out, '\'');
	append_escaped(out, &(char){ (char)value->number }, 1);
	buffer_u8(out, '\'');
}

static void append_pointer(struct buffer *out, const struct value *value)
{
	if (value->text) {
		buffer_u8(out, '&');
		text_append_printable(out, value->text, value->text_size);
	} else {
		append_hex(out, value);
	}
}

static void append_float(struct buffer *out, const struct value *value)
{
	buffer_printf(out, "%Lf", value_float(value));
}

static void append_string(struct buffer *out, const struct value *value)
{
	buffer_u8(out, '"');
	if (value->text)
		append_escaped(out, value->text, value->text_size);
	else if (value->number)
		buffer_printf(out, "<%#" PRIx64 ">", value->number);
	else
		buffer_text(out, "NULL");
	buffer_text(out, value->is_cut ? "...\"" : "\"");
}

static void append_enum(struct buffer *out, const struct value *value)
{
	if (value->text)
		text_append_printable(out, value->text, value->text_size);
	else
		append_integer(out, value);
}

static void append_struct(struct buffer *out, const struct value *value)
{
	text_append_printable(out, value->text, value->text_size);
	buffer_text(out, value->is_cut ? "{...}" : "{}");
}

static void append_change(struct buffer *out, const struct value *value)
{
	buffer_printf(out, "%+" PRId64, value_signed(value));
}

static void append_unknown(struct buffer *out, const struct value *value)
{
	(void)value;
	buffer_u8(out, '?');
}

static void append_json_bytes(struct buffer *out, const char *text, size_t size, const char *suffix)
{
	AUTO_BUFFER(part);

	/* JSON strings are made from C strings, so the parts between NULs are joined. */
	buffer_u8(out, '"');
	for (size_t at = 0; at < size;) {
		size_t length = strnlen(text + at, size - at), start = out->size;

		part.size = 0;
		buffer_append(&part, text + at, length);
		text_append_json(out, buffer_terminated(&part));
		out->size -= 2;
		memmove(out->bytes + start, out->bytes + start + 1, out->size - start);
		at += length;
		if (at++ < size)
			buffer_text(out, "\\u0000");
	}
	buffer_printf(out, "%s\"", suffix);
}

static void json_hex(struct buffer *out, const struct value *value)
{
	buffer_printf(out, "\"0x%" PRIx64 "\"", value->number);
}

static void json_character(struct buffer *out, const struct value *value)
{
	append_json_bytes(out, &(char){ (char)value->number }, 1, "");
}

static void json_float(struct buffer *out, const struct value *value)
{
	long double number = value_float(value);

	if (isfinite(number))
		buffer_printf(out, "%.*Lg", value->size == sizeof(float) ? 9 : value->text ? 21 : 17, number);
	else
		buffer_printf(out, "\"%Lf\"", number);
}

static void json_null(struct buffer *out, const struct value *value)
{
	(void)value;
	buffer_text(out, "null");
}

static void json_string(struct buffer *out, const struct value *value)
{
	if (value->text)
		append_json_bytes(out, value->text, value->text_size, value->is_cut ? "..." : "");
	else
		(value->number ? append_string : json_null)(out, value);
}

static void json_enum(struct buffer *out, const struct value *value)
{
	(value->text ? json_string : append_decimal)(out, value);
}

static void json_struct(struct buffer *out, const struct value *value)
{
	append_json_bytes(out, value->text, value->text_size, value->is_cut ? "{...}" : "{}");
}

static const struct format {
	void (*text)(struct buffer *out, const struct value *value);
	void (*json)(struct buffer *out, const struct value *value);
	const char *suffix;
} formats[VALUE_TYPES] = {
	[VALUE_INTEGER] = { append_integer, append_decimal, "" },
	[VALUE_SIGNED] = { append_decimal, append_decimal, "" },
	[VALUE_UNSIGNED] = { append_unsigned, append_decimal, "" },
	[VALUE_HEX] = { append_hex, json_hex, "" },
	[VALUE_OCTAL] = { append_octal, append_decimal, "" },
	[VALUE_CHARACTER] = { append_character, json_character, "" },
	[VALUE_POINTER] = { append_pointer, json_hex, "" },
	[VALUE_FLOAT] = { append_float, json_float, "" },
	[VALUE_STRING] = { append_string, json_string, "" },
	[VALUE_STD_STRING] = { append_string, json_string, "s" },
	[VALUE_ENUM] = { append_enum, json_enum, "" },
	[VALUE_STRUCT] = { append_struct, json_struct, "" },
	[VALUE_COUNT] = { append_decimal, append_decimal, "" },
	[VALUE_COUNT_CHANGE] = { append_change, append_decimal, "" },
	[VALUE_KILOBYTES] = { append_decimal, append_decimal, "KB" },
	[VALUE_KILOBYTES_CHANGE] = { append_change, append_decimal, "KB" },
	[VALUE_UNKNOWN] = { append_unknown, json_null, "" },
};

void value_append_text(struct buffer *out, const struct value *value)
{
	formats[value->type].text(out, value);
	buffer_text(out, formats[value->type].suffix);
}

static void value_append_json(struct buffer *out, const struct value *value)
{
	formats[value->type].json(out, value);
}

void values_append_text(struct buffer *out, const struct event *event)
{
	bool is_marker = event->kind == EVENT_MARKER;
	struct cursor list = values_of(event);
	struct value value;
	size_t count = 0;

	if (is_marker)
		text_append_printable(out, marker_name(event), strlen(marker_name(event)));
	for (; values_next(&list, &value); count++) {
		if (is_marker)
			buffer_text(out, count ? " " : " (");
		else if (count)
			buffer_text(out, ", ");
		if (is_marker && value.name) {
			text_append_printable(out, value.name, strlen(value.name));
			buffer_u8(out, '=');
		}
		value_append_text(out, &value);
	}
	if (is_marker && count)
		buffer_u8(out, ')');
}

static void append_json_marker(struct buffer *out, const struct event *marker)
{
	struct cursor list = values_of(marker);
	struct value value;

	buffer_text(out, ",\"name\":");
	text_append_json(out, marker_name(marker));
	buffer_text(out, ",\"values\":{");
	for (size_t count = 0; values_next(&list, &value); count++) {
		if (count)
			buffer_u8(out, ',');
		if (value.name)
			text_append_json(out, value.name);
		else
			buffer_printf(out, "\"arg%zu\"", count + 1);
		buffer_u8(out, ':');
		value_append_json(out, &value);
	}
	buffer_u8(out, '}');
}

void values_append_json(struct buffer *out, const struct event *event)
{
	struct cursor list = values_of(event);
	struct value value;

	if (event->kind == EVENT_MARKER) {
		append_json_marker(out, event);
	} else if (event->kind == EVENT_EXIT && values_next(&list, &value)) {
		buffer_text(out, ",\"retval\":");
		value_append_json(out, &value);
	} else if (event->kind == EVENT_ENTER && event->payload) {
		buffer_text(out, ",\"arguments\":[");
		for (size_t count = 0; values_next(&list, &value); count++) {
			if (count)
				buffer_u8(out, ',');
			value_append_json(out, &value);
		}
		buffer_u8(out, ']');
	}
}
