#include "symbols/omitted_parameters.h"

#include "base/text.h"
#include "symbols/demangle.h"

typedef ARRAY(char *) type_list;

/* Cuts the last parentheses of a demangled name into types, from the last to the first. */
static void split_parameters(char *name, type_list *types)
{
	char *end = strrchr(name, ')');
	int depth = 0;

	if (!end)
		return;
	*end = '\0';
	for (char *at = end - 1; at >= name && depth >= 0; at--) {
		depth += !!strchr(")>]}", *at) - !!strchr("(<[{", *at);
		if (depth > 0 || (depth == 0 && *at != ','))
			continue;

		char *type = at + 1 + strspn(at + 1, " ");
		if (*type && !text_equal(type, "..."))
			array_push(types, type);
		*at = '\0';
	}
}

static bool is_class_or_enum(const char *type)
{
	static const char *const built_in[] = { "bool",	    "char",	"short",      "int",	  "long",
						"float",    "double",	"wchar_t",    "char8_t",  "char16_t",
						"char32_t", "__int128", "__float128", "_Complex", "const" };
	const char *last_word = strrchr(type, ' ') ? strrchr(type, ' ') + 1 : type;

	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		if (text_equal(last_word, built_in[i]))
			return false;
	return !strchr("*&)]", type[strlen(type) - 1]);
}

/* It is named as DWARF would name it: with no scope and no template arguments. */
static struct data_type type_of_object(const char *type, struct arena *names)
{
	char *name = arena_copy(names, type, strcspn(type, "<"));
	const char *own_name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
	bool is_string = text_starts_with(type + (own_name - name), "basic_string<char,");

	return (struct data_type){ is_string ? VALUE_STD_STRING : VALUE_STRUCT,
				   .size = 3 * TYPE_WORD_SIZE,
				   .alignment = 1,
				   .is_aggregate = true,
				   .is_pinned = true,
				   .name = own_name };
}

static bool may_be(const struct data_type *listed, const struct data_type *object, const char *type)
{
	if (listed->shown_as == VALUE_STD_STRING || object->shown_as == VALUE_STD_STRING)
		return listed->shown_as == object->shown_as;
	if (listed->shown_as == VALUE_ENUM)
		return !strchr(type, '<');
	return listed->is_aggregate && (!listed->name || strstr(type, listed->name));
}

void omitted_parameters_restore(struct signature *signature, size_t artificial, const char *symbol, struct arena *names)
{
	AUTO_FREE char *name = demangle(symbol, DEMANGLE_FULL);
	type_list types = { 0 };

	split_parameters(name, &types);
	for (size_t i = 0; i < types.count && signature->parameters.count < artificial + types.count; i++) {
		const char *type = types.items[types.count - 1 - i];
		size_t place = artificial + i;

		if (!is_class_or_enum(type) || place > signature->parameters.count)
			continue;

		struct parameter object = { .type = type_of_object(type, names) };
		if (place == signature->parameters.count ||
		    !may_be(&signature->parameters.items[place].type, &object.type, type))
			array_insert(&signature->parameters, place, object);
	}
	array_deinit(&types);
}
