#include "filter/value_spec.h"

#include <ctype.h>

#include "base/text.h"

enum { STRUCT_SIZE_LIMIT = 1 << 20, STACK_SLOT_LIMIT = 1 << 17 };

static const struct {
	char letter;
	enum value_type type;
} formats[] = {
	{ 'd', VALUE_INTEGER }, { 'i', VALUE_SIGNED },	   { 'u', VALUE_UNSIGNED }, { 'x', VALUE_HEX },
	{ 'o', VALUE_OCTAL },	{ 'c', VALUE_CHARACTER },  { 'p', VALUE_POINTER },  { 'f', VALUE_FLOAT },
	{ 's', VALUE_STRING },	{ 'S', VALUE_STD_STRING }, { 'e', VALUE_ENUM },	    { 't', VALUE_STRUCT },
};

static bool take_word(const char **at, const char *word)
{
	bool is_there = text_starts_with(*at, word);

	if (is_there)
		*at += strlen(word);
	return is_there;
}

static bool take_number(const char **at, unsigned least, unsigned most, unsigned *number)
{
	if (!isdigit((unsigned char)**at))
		return false;
	for (*number = 0; isdigit((unsigned char)**at) && *number <= most; (*at)++)
		*number = *number * 10 + (unsigned)(**at - '0');
	return *number >= least && *number <= most;
}

static struct error *parse_subject(struct value_spec *spec, const char **at)
{
	if (take_word(at, "retval")) {
		spec->subject = SPEC_RETURN_VALUE;
		return NULL;
	}
	if (take_word(at, "fparg")) {
		spec->subject = SPEC_FLOAT_ARGUMENT;
		spec->type = VALUE_FLOAT;
	} else if (!take_word(at, "arg")) {
		return error_usage("write argN, fpargN or retval");
	}
	if (!take_number(at, 1, ARGUMENT_LIMIT, &spec->index))
		return error_usage("arguments are numbered from 1 to %d", ARGUMENT_LIMIT);
	return NULL;
}

static struct error *parse_bits(struct value_spec *spec, const char **at)
{
	unsigned bits = 0;
	bool is_float = spec->type == VALUE_FLOAT;

	if (!isdigit((unsigned char)**at))
		return NULL;
	take_number(at, 0, 80, &bits);
	if (bits != 32 && bits != 64 && (is_float ? bits != 80 : bits != 8 && bits != 16))
		return error_usage("the size is %s bits", is_float ? "32, 64 or 80" : "8, 16, 32 or 64");
	spec->size = bits / 8;
	return NULL;
}

static struct error *parse_type_name(struct value_spec *spec, const char **at)
{
	if (take_word(at, ":")) {
		size_t length = strcspn(*at, "%");

		memcpy(spec->type_name, *at, MIN(length, SPEC_NAME_SIZE - 1));
		*at += length;
	}
	return spec->type == VALUE_ENUM && !*spec->type_name ? error_usage("name the enum, as in e:colour") : NULL;
}

static struct error *parse_format(struct value_spec *spec, const char **at)
{
	size_t i = 0;

	spec->has_format = true;
	if (spec->subject == SPEC_FLOAT_ARGUMENT) {
		take_word(at, "f");
		return parse_bits(spec, at);
	}
	while (i < COUNT_OF(formats) && formats[i].letter != **at)
		i++;
	if (i == COUNT_OF(formats))
		return error_usage("the formats are d, i, u, x, o, c, p, s, S, f, e:ENUM and tBYTES");
	(*at)++;
	spec->type = formats[i].type;
	if (spec->type == VALUE_CHARACTER)
		spec->size = 1;
	if (spec->type != VALUE_STRUCT)
		TRY(parse_bits(spec, at));
	else if (!take_number(at, 0, STRUCT_SIZE_LIMIT, &spec->size))
		return error_usage("give the struct's size in bytes, up to %d, as in t16", STRUCT_SIZE_LIMIT);
	return spec->type == VALUE_ENUM || spec->type == VALUE_STRUCT ? parse_type_name(spec, at) : NULL;
}

static struct error *parse_place(struct value_spec *spec, const char **at)
{
	size_t length = 0;

	if (spec->subject == SPEC_RETURN_VALUE)
		return error_usage("a return value takes no register or stack slot");
	if (take_word(at, "stack")) {
		take_word(at, "+");
		if (!take_number(at, 1, STACK_SLOT_LIMIT, &spec->stack_slot))
			return error_usage("stack slots are numbered from 1 to %d", STACK_SLOT_LIMIT);
		return NULL;
	}
	for (; isalnum((unsigned char)**at) && length < SPEC_REGISTER_SIZE - 1; (*at)++)
		spec->register_name[length++] = (char)tolower((unsigned char)**at);
	if (spec->type == VALUE_STRUCT && **at == '+')
		*at += strlen(*at);
	return length ? NULL : error_usage("a register or stack+N must follow the %%");
}

static struct error *parse(struct value_spec *spec, const char *at)
{
	TRY(parse_subject(spec, &at));
	if (take_word(&at, "/"))
		TRY(parse_format(spec, &at));
	if (take_word(&at, "%"))
		TRY(parse_place(spec, &at));
	return *at ? error_usage("'%s' is not expected there", at) : NULL;
}

bool value_spec_is_meant(const char *text)
{
	return text_starts_with(text, "arg") || text_starts_with(text, "fparg") || text_starts_with(text, "retval");
}

struct error *value_spec_parse(struct value_spec *spec, const char *text)
{
	*spec = (struct value_spec){ .type = VALUE_INTEGER, .size = sizeof(uint64_t) };
	return error_within(parse(spec, text), "'%s'", text);
}

static bool name_the_same_value(const struct value_spec *a, const struct value_spec *b)
{
	if (a->stack_slot || b->stack_slot || *a->register_name || *b->register_name)
		return a->stack_slot == b->stack_slot && text_equal(a->register_name, b->register_name);
	return a->subject == b->subject && a->index == b->index;
}

void value_specs_add(value_specs *specs, const struct value_spec *spec)
{
	array_for_each(earlier, specs) {
		if (name_the_same_value(earlier, spec)) {
			*earlier = *spec;
			return;
		}
	}
	array_push(specs, *spec);
}

const char *reading_name(enum reading reading)
{
	static const char *const names[READINGS] = { "proc/statm", "page-fault", "pmu-cycle", "pmu-cache",
						     "pmu-branch" };

	return names[reading];
}

struct error *reading_parse(enum reading *reading, const char *name)
{
	for (*reading = 0; *reading < READINGS; (*reading)++)
		if (text_equal(name, reading_name(*reading)))
			return NULL;
	return error_usage("'%s' cannot be read; choose proc/statm, page-fault, pmu-cycle, pmu-cache or pmu-branch",
			   name);
}
