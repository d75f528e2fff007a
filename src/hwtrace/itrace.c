#include "hwtrace/itrace.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

#include "base/text.h"

enum { DEFAULT_PERIOD_NS = 100000, DEFAULT_STACK_DEPTH = 16, STACK_DEPTH_LIMIT = 1024 };

#define LETTERS "i, b, c, r, x, e, d and g"

static void append_letter(struct buffer *out, const char *at)
{
	uint32_t character;

	text_append_printable(out, at, MAX(text_decode_character(at, strlen(at), &character), 1));
}

/* Each of these takes what may follow its letter. */

static struct error *parse_period(const char **at, struct itrace *itrace)
{
	static const struct {
		const char *name;
		enum period_unit unit;
		uint64_t scale;
	} units[] = {
		{ "i", PERIOD_INSTRUCTIONS, 1 },       { "t", PERIOD_TICKS, 1 },
		{ "ms", PERIOD_NANOSECONDS, 1000000 }, { "us", PERIOD_NANOSECONDS, 1000 },
		{ "ns", PERIOD_NANOSECONDS, 1 },       { "", PERIOD_NANOSECONDS, 1 },
	};
	size_t i = 0;
	char *end;

	*at += strspn(*at, " ,");
	if (!isdigit((unsigned char)**at))
		return NULL;
	errno = 0;
	uint64_t count = strtoull(*at, &end, 10);
	end += strspn(end, " ,");
	while (!text_starts_with(end, units[i].name))
		i++;
	if (!*units[i].name && *end && strchr("mun", *end))
		return error_usage("'%c' is no unit of a period; those are i, t, ms, us and ns", *end);
	if (errno || __builtin_mul_overflow(count, units[i].scale, &itrace->period))
		return error_usage("the period after 'i' is too large");
	itrace->unit = count ? units[i].unit : PERIOD_INSTRUCTIONS;
	itrace->period = MAX(itrace->period, 1);
	*at = end + strlen(units[i].name);
	return NULL;
}

static struct error *parse_depth(const char **at, struct itrace *itrace)
{
	char *end;

	itrace->stack_depth = DEFAULT_STACK_DEPTH;
	*at += strspn(*at, " ,");
	if (!isdigit((unsigned char)**at))
		return NULL;

	uint64_t depth = strtoull(*at, &end, 10);
	if (!depth || depth > STACK_DEPTH_LIMIT)
		return error_usage("the depth after 'g' must be from 1 to %d", STACK_DEPTH_LIMIT);
	itrace->stack_depth = (uint32_t)depth;
	*at = end;
	return NULL;
}

static struct error *refuse_error_flag(const char *sign)
{
	AUTO_BUFFER(flag);

	buffer_printf(&flag, "%c", *sign);
	if (sign[1])
		append_letter(&flag, sign + 1);
	return error_usage("'%s' cannot follow 'e'; a sign takes o for overflows or l for lost data",
			   buffer_terminated(&flag));
}

static struct error *parse_error_flags(const char **at, struct itrace *itrace)
{
	for (; **at == '+' || **at == '-'; *at += 2) {
		if ((*at)[1] != 'o' && (*at)[1] != 'l')
			return refuse_error_flag(*at);
		*((*at)[1] == 'o' ? &itrace->hides_overflows : &itrace->hides_losses) = **at == '-';
	}
	return NULL;
}

static struct error *refuse_letter(const char *at)
{
	AUTO_BUFFER(letter);

	append_letter(&letter, at);
	return error_usage("'%s' is %s; the letters are " LETTERS, buffer_terminated(&letter),
			   strchr("wpoIfmMtaGlLsqAZ", *at) ? "one of perf's that is not supported" : "unknown");
}

static struct error *parse_letter(const char **at, struct itrace *itrace)
{
	const struct {
		char letter;
		bool *flag;
		struct error *(*parse_rest)(const char **at, struct itrace *itrace);
	} letters[] = {
		{ 'i', &itrace->instructions, parse_period },
		{ 'b', &itrace->branches, NULL },
		{ 'c', &itrace->calls, NULL },
		{ 'r', &itrace->returns, NULL },
		{ 'x', &itrace->transactions, NULL },
		{ 'e', &itrace->errors, parse_error_flags },
		{ 'd', &itrace->packets, NULL },
		{ 'g', NULL, parse_depth },
	};

	for (size_t i = 0; i < COUNT_OF(letters); i++) {
		if (**at != letters[i].letter)
			continue;
		++*at;
		itrace->spelled |= 1U << (letters[i].letter - 'a');
		if (letters[i].flag)
			*letters[i].flag = true;
		return letters[i].parse_rest ? letters[i].parse_rest(at, itrace) : NULL;
	}
	return refuse_letter(*at);
}

struct error *itrace_parse(const char *text, struct itrace *itrace)
{
	*itrace = (struct itrace){ .is_given = true, .unit = PERIOD_NANOSECONDS, .period = DEFAULT_PERIOD_NS };
	for (const char *at = *text ? text : "ibxe"; *(at += strspn(at, " ,"));)
		TRY(parse_letter(&at, itrace));
	if (!*text)
		itrace->spelled = 0;
	return NULL;
}
