#include "formats/uftrace/enums.h"

#include <inttypes.h>

#include "base/text.h"

struct member {
	int64_t number;
	const char *name;
};

struct definition {
	size_t count;
	struct member members[]; /* the largest first */
};

static int compare_members(const void *first, const void *second)
{
	const struct member *a = first, *b = second;

	return COMPARE(b->number, a->number) ?: COMPARE(a->name, b->name);
}

static char *trimmed(char *text)
{
	text += strspn(text, " ;");
	for (char *end = text + strlen(text); end > text && end[-1] == ' ';)
		*--end = '\0';
	return text;
}

static const struct definition *read_members(struct arena *memory, char *text)
{
	ARRAY(struct member) members = { 0 };
	uint64_t next = 0;

	for (char *item; (item = strsep(&text, ","));) {
		const char *name = trimmed(strsep(&item, "="));

		if (item)
			next = strtoull(item, NULL, 0);
		if (*name)
			array_push(&members, (struct member){ (int64_t)next++, name });
	}
	array_sort(&members, compare_members);

	struct definition *definition = arena_allocate(memory,
						       sizeof(*definition) + members.count * ITEM_SIZE(&members));
	array_for_each(member, &members)
		definition->members[definition->count++] = *member;
	array_deinit(&members);
	return definition;
}

void enums_read(struct map *enums, struct arena *memory, char *text)
{
	for (char *body; (body = strsep(&text, "}"));) {
		const char *head = trimmed(strsep(&body, "{"));

		if (body && text_starts_with(head, "enum "))
			map_put_pointer(enums, hash_string(head + strlen("enum "), 0), read_members(memory, body));
	}
}

bool enums_spell(const struct map *enums, const char *name, uint64_t number, struct buffer *out)
{
	const struct definition *definition = map_get_pointer(enums, hash_string(name, 0));
	size_t count = definition ? definition->count : 0, start = out->size;

	for (size_t i = 0; i < count; i++) {
		/* A negative int is stored as its register was, with or without the upper half. */
		if (definition->members[i].number == (int64_t)number ||
		    (number <= UINT32_MAX && definition->members[i].number == (int32_t)number)) {
			buffer_text(out, definition->members[i].name);
			return true;
		}
	}
	for (size_t i = 0; i < count && definition->members[i].number > 0 && number <= INT32_MAX; i++) {
		uint64_t bits = (uint64_t)definition->members[i].number;

		if ((number & bits) == bits) {
			buffer_printf(out, "%s%s", out->size > start ? "|" : "", definition->members[i].name);
			number &= ~bits;
		}
	}
	if (out->size > start && number)
		buffer_printf(out, "+%#" PRIx64, number);
	return out->size > start;
}
