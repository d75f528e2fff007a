/* The small text files of /proc, /sys and tracefs. */
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct id_list {
	ARRAY(int32_t) ids;
};

/* A new string: the file at the formatted path, without its last newline. NULL leaves the cause in errno. */
char *system_file_read(const char *format, ...) PRINTF_LIKE(1);
/* The number in /proc/sys/kernel/NAME, or `otherwise`. */
long kernel_setting(const char *name, long otherwise);
/* What follows "KEY:" and its blanks, up to the end of `text`, in a file such as /proc/PID/status; or "". */
const char *system_file_field(const char *text, const char *key);

/* Adds the numbers of a list such as "0,2-4", and keeps them sorted and distinct. False if it is no such list. */
bool id_list_parse(struct id_list *list, const char *text);
/* The same for the entries of a folder that are numbers. */
void id_list_add_folder(struct id_list *list, const char *path);
void id_list_add(struct id_list *list, int32_t id);
bool id_list_has(const struct id_list *list, int32_t id);
void id_list_deinit(struct id_list *list);
