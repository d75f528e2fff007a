/* Finds the files of a module that a recording names. A file of another build is never returned. */
#pragma once

#include "symbols/elf_file.h"

/* Zeroed, it looks on this machine and tells nobody. */
struct file_search {
	const char *symfs; /* a folder that stands for the root, or NULL */
	struct notices *notices;
};

/*
 * At the module's path, in perf's build-ID cache, or from debuginfod if DEBUGINFOD_URLS is set. With no build ID to
 * go by, only the path is tried. NULL if there is none; `*is_rebuilt` then says whether another build is at the path.
 */
struct elf_file *file_search_module(const struct file_search *search, const struct module *module, bool *is_rebuilt);
/* The separate debug file of the build `id`, or NULL. `module` is the stripped file, or NULL if that is gone. */
struct elf_file *file_search_debug(const struct file_search *search, const struct build_id *id,
				   const struct elf_file *module);
/* A new string: where perf's build-ID cache would keep the file `name` of this build. */
char *file_search_cache_path(const struct file_search *search, const struct build_id *id, const char *name);
