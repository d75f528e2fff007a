/*
 * Files of options, for --opt-file. White space parts words, quotes keep it, and # starts a comment. A backslash is
 * itself, as patterns need it, except that one at the end of a line is dropped.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"

enum { OPTION_FILE_LIMIT = 1 << 20 };

/* The files read so far. Each is read once, as it may be a pipe. A zeroed one is empty. */
struct option_files {
	struct arena memory;
	struct map contents_by_path;
};

/* `words` ends with NULL, and lasts as long as `files`. */
struct error *option_files_read(struct option_files *files, const char *path, char ***words) MUST_CHECK;
void option_files_deinit(struct option_files *files);

/* The same for a file's contents: UTF-8, or UTF-16 with its mark. */
struct error *option_file_split(struct arena *memory, const char *bytes, size_t size, char ***words) MUST_CHECK;
