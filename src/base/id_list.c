#include "base/id_list.h"

#include <ctype.h>
#include <dirent.h>

enum { LONGEST_RANGE = 1 << 16 };

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static void sort_distinct(struct id_list *list)
{
	size_t kept = 0;

	array_sort(&list->ids, compare_ids);
	array_for_each(id, &list->ids)
		if (!kept || list->ids.items[kept - 1] != *id)
			list->ids.items[kept++] = *id;
	list->ids.count = kept;
}

static bool read_id(const char **text, long *id)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*id = strtol(*text, &end, 10);
	*text = end;
	return *id <= INT32_MAX;
}

bool id_list_parse(struct id_list *list, const char *text)
{
	do {
		long first, last;

		if (!read_id(&text, &first))
			return false;
		last = first;
		if (*text == '-' && (text++, !read_id(&text, &last) || last < first || last - first > LONGEST_RANGE))
			return false;
		while (first <= last)
			array_push(&list->ids, (int32_t)first++);
	} while (*text++ == ',');
	sort_distinct(list);
	return !text[-1];
}

void id_list_add_folder(struct id_list *list, const char *path)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *name = entry->d_name;
		long id;

		if (read_id(&name, &id) && !*name)
			array_push(&list->ids, (int32_t)id);
	}
	closedir(folder);
	sort_distinct(list);
}

void id_list_add(struct id_list *list, int32_t id)
{
	array_push(&list->ids, id);
	sort_distinct(list);
}

bool id_list_has(const struct id_list *list, int32_t id)
{
	return list->ids.count && bsearch(&id, list->ids.items, list->ids.count, sizeof(id), compare_ids);
}

void id_list_deinit(struct id_list *list)
{
	array_deinit(&list->ids);
}
