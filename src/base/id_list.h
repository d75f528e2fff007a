/* Sets of process, thread or CPU numbers. A zeroed one is empty. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct id_list {
	ARRAY(int32_t) ids;
};

/* Adds the numbers of a list such as "0,2-4", and keeps them sorted and distinct. False if it is no such list. */
bool id_list_parse(struct id_list *list, const char *text);
/* The same for the entries of a folder that are numbers. */
void id_list_add_folder(struct id_list *list, const char *path);
void id_list_add(struct id_list *list, int32_t id);
bool id_list_has(const struct id_list *list, int32_t id);
void id_list_deinit(struct id_list *list);
