#include "views/text/columns.h"

#include "base/text.h"

char *duration_write_any(char *out, uint64_t nanoseconds, bool has_colour)
{
	static const struct unit {
		uint64_t size, limit;
		const char *plain, *coloured;
	} units[] = {
		{ MICROSECOND, MILLISECOND, " us", " us" },
		{ MILLISECOND, SECOND, " ms", " " COLOUR_GREEN "ms" COLOUR_RESET },
		{ SECOND, 60 * SECOND, "  s", " " COLOUR_YELLOW " s" COLOUR_RESET },
		{ 60 * SECOND, 3600 * SECOND, "  m", " " COLOUR_RED " m" COLOUR_RESET },
		{ 3600 * SECOND, UINT64_MAX, "  h", " " COLOUR_RED " h" COLOUR_RESET },
	};
	const struct unit *unit = units;

	while (nanoseconds > unit->limit - 1 && unit->limit != UINT64_MAX)
		unit++;

	uint64_t thousandths = unit == units ? nanoseconds : nanoseconds / (unit->size / 1000);
	char digits[16], *const end = digits + sizeof(digits), *at = end;
	for (int place = 0; thousandths || place < 4; place++, thousandths /= 10) {
		if (place == 3)
			*--at = '.';
		*--at = (char)('0' + thousandths % 10);
	}
	while (end - at < (int)strlen("123.456"))
		*--at = ' ';
	return stpcpy(mempcpy(out, at, (size_t)(end - at)), has_colour ? unit->coloured : unit->plain);
}

static inline void digits_append(struct buffer *out, uint64_t value, unsigned base, size_t width, char filler)
{
	char digits[20], *const end = digits + sizeof(digits), *at = end;

	do
		*--at = "0123456789abcdef"[value % base];
	while (value /= base);
	if ((size_t)(end - at) < width)
		buffer_fill(out, filler, width - (size_t)(end - at));
	buffer_append(out, at, (size_t)(end - at));
}

void decimal_append(struct buffer *out, uint64_t value, size_t width, char filler)
{
	digits_append(out, value, 10, width, filler);
}

void address_append(struct buffer *out, uint64_t address, size_t width)
{
	digits_append(out, address, 16, width, ' ');
}

void timestamp_append(struct buffer *out, uint64_t nanoseconds, size_t width)
{
	enum { DECIMALS = 9 };

	decimal_append(out, nanoseconds / SECOND, width - MIN(width, DECIMALS + 1), ' ');
	buffer_u8(out, '.');
	decimal_append(out, nanoseconds % SECOND, DECIMALS, '0');
}

void name_append(struct buffer *out, const char *name)
{
	text_append_printable(out, name, strlen(name));
}
