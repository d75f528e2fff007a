#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <strings.h>

#include "base/clock.h"

struct unit_name {
	const char *name;
	uint64_t worth;
};

enum outcome { PARSED, NO_NUMBER, NO_SUCH_UNIT, TOO_LARGE };

/* `units` ends with an entry that has no name. `unit_text` gets what follows the number. */
static enum outcome parse(const char *text, const struct unit_name *units, uint64_t *value, const char **unit_text)
{
	unsigned __int128 digits = 0, scale = 1;
	bool is_too_large = false;

	if (!isdigit((unsigned char)text[*text == '.']))
		return NO_NUMBER;
	for (; isdigit((unsigned char)*text); text++)
		is_too_large |= (digits = digits * 10 + (unsigned)(*text - '0')) > UINT64_MAX;
	for (text += *text == '.'; isdigit((unsigned char)*text); text++) {
		if (scale < 100 * SECOND && digits <= UINT64_MAX) {
			digits = digits * 10 + (unsigned)(*text - '0');
			scale *= 10;
		}
	}
	*unit_text = text;
	while (units->name && strcasecmp(units->name, text) != 0)
		units++;
	if (!units->name)
		return NO_SUCH_UNIT;
	if (is_too_large || digits * units->worth / scale > INT64_MAX)
		return TOO_LARGE;
	*value = (uint64_t)(digits * units->worth / scale);
	return PARSED;
}

static struct error *parse_as(const char *what, const char *hint, const char *text, const struct unit_name *units,
			      uint64_t *value)
{
	const char *unit;

	switch (parse(text, units, value, &unit)) {
	case PARSED:
		return NULL;
	case NO_SUCH_UNIT:
		return error_usage("'%s' in '%s' is not a unit of %s; %s", unit, text, what, hint);
	case TOO_LARGE:
		return error_usage("'%s' is too large a %s", text, what);
	default:
		return error_usage("'%s' is not a %s; %s", text, what, hint);
	}
}

struct error *quantity_parse_count(const char *text, uint32_t least, uint32_t most, uint32_t *count)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
		return error_usage("'%s' is not a number from %" PRIu32 " to %" PRIu32, text, least, most);
	*count = (uint32_t)value;
	return NULL;
}

struct error *quantity_parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit_name units[] = { { "", 1 },	     { "k", 1 << 10 },
						  { "kb", 1 << 10 }, { "m", 1 << 20 },
						  { "mb", 1 << 20 }, { "g", 1 << 30 },
						  { "gb", 1 << 30 }, { 0 } };

	return parse_as("size", "write a number of bytes, or one with K, M or G", text, units, bytes);
}

struct error *quantity_parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit_name units[] = {
		{ "", 1 },
		{ "ns", 1 },
		{ "nsec", 1 },
		{ "us", MICROSECOND },
		{ "usec", MICROSECOND },
		{ "ms", MILLISECOND },
		{ "msec", MILLISECOND },
		{ "s", SECOND },
		{ "sec", SECOND },
		{ "m", 60 * SECOND },
		{ "min", 60 * SECOND },
		{ 0 },
	};

	return parse_as("time", "write a number with ns, us, ms, s or m", text, units, nanoseconds);
}

struct error *quantity_parse_timestamp(const char *text, uint64_t *nanoseconds)
{
	static const struct unit_name units[] = { { "", SECOND }, { 0 } };

	return parse_as("time", "write seconds, as `replay -f time` shows them", text, units, nanoseconds);
}

struct error *quantity_parse_percentage(const char *text, double *percent)
{
	enum { PRECISION = 1000000 };
	static const struct unit_name units[] = { { "%", PRECISION }, { 0 } };
	const char *unit;
	uint64_t parts;

	if (parse(text, units, &parts, &unit) != PARSED)
		return error_usage("'%s' is not a percentage, such as 5%%", text);
	*percent = (double)parts / PRECISION;
	return NULL;
}
