#include "symbols/file_search.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/debug_file.h"

/* perf keeps this much of a build ID, and before Linux 5.10 it padded a shorter one with zeros. */
enum { RECORDED_ID_SIZE = 20 };

static bool is_build(const struct elf_file *file, const struct build_id *id)
{
	struct build_id padded = { .size = id->size };

	if (id->size != RECORDED_ID_SIZE)
		return !id->size || build_id_equal(&file->build_id, id);
	memcpy(padded.bytes, file->build_id.bytes, MIN(file->build_id.size, id->size));
	return build_id_equal(&padded, id);
}

static struct elf_file *keep_if_build(struct elf_file *file, const struct build_id *id)
{
	if (file && is_build(file, id))
		return file;
	elf_file_destroy(file);
	return NULL;
}

/* Frees `path`. */
static struct elf_file *open_regular(char *path)
{
	struct elf_file *file = elf_file_try(path);

	free(path);
	return file;
}

/* The library brings curl and TLS with it, which would slow the start of every command. */
static struct elf_file *download(const struct file_search *search, const struct build_id *id, const char *function)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	char *path = NULL;

	if (!servers || !*servers || !id->size)
		return NULL;
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	if (!library) {
		notice_warn(search->notices, "DEBUGINFOD_URLS is set, but cannot be used; install libdebuginfod1");
		return NULL;
	}
	__typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
	__typeof__(debuginfod_find_debuginfo) *find = dlsym(library, function);
	__typeof__(debuginfod_end) *end = dlsym(library, "debuginfod_end");
	debuginfod_client *client = begin && find && end ? begin() : NULL;
	if (!client)
		return NULL;

	AUTO_CLOSE int fd = find(client, id->bytes, id->size, &path);
	end(client);
	return fd < 0 ? NULL : keep_if_build(open_regular(path), id);
}

/* Frees `root`. */
static char *path_by_id(char *root, const struct build_id *id, const char *separator, const char *name)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/.build-id/%02x/", root, id->bytes[0]);
	text_append_hex(&path, id->bytes + 1, MAX(id->size, 1) - 1);
	buffer_printf(&path, "%s%s", separator, name);
	free(root);
	return buffer_terminated(&path);
}

char *file_search_cache_path(const struct file_search *search, const struct build_id *id, const char *name)
{
	const char *chosen = search->symfs ? NULL : getenv("PERF_BUILDID_DIR");
	char *root = chosen ? string_copy(chosen) : string_format("%s/.debug", search->symfs ?: getenv("HOME") ?: "");

	return path_by_id(root, id, *name ? "/" : "", name);
}

static struct elf_file *open_cached(const struct file_search *search, const struct build_id *id, const char *name)
{
	return id->size ? keep_if_build(open_regular(file_search_cache_path(search, id, name)), id) : NULL;
}

static struct elf_file *open_at_path(const struct file_search *search, const struct module *module, bool *is_rebuilt)
{
	const char *places[] = { module->path, search->symfs ? path_base_name(module->path) : NULL };

	for (size_t i = 0; i < COUNT_OF(places) && places[i]; i++) {
		struct elf_file *file = open_regular(
			string_format("%s%s%s", search->symfs ?: "", *places[i] == '/' ? "" : "/", places[i]));

		*is_rebuilt |= file && !is_build(file, &module->build_id);
		if ((file = keep_if_build(file, &module->build_id)))
			return file;
	}
	return NULL;
}

struct elf_file *file_search_module(const struct file_search *search, const struct module *module, bool *is_rebuilt)
{
	const struct build_id *id = &module->build_id;

	*is_rebuilt = false;
	if (text_equal(module->path, VDSO_NAME))
		return keep_if_build(elf_file_of_own_vdso(), id) ?: open_cached(search, id, "vdso");

	/* An old cache has the file itself where a new one has a folder. */
	struct elf_file *file = open_at_path(search, module, is_rebuilt) ?: open_cached(search, id, "elf");
	return file ?: open_cached(search, id, "") ?: download(search, id, "debuginfod_find_executable");
}

static struct elf_file *open_installed_debug(const char *root, const struct build_id *id)
{
	if (!root || !id->size)
		return NULL;
	return keep_if_build(open_regular(path_by_id(string_format("%s/usr/lib/debug", root), id, ".", "debug")), id);
}

struct elf_file *file_search_debug(const struct file_search *search, const struct build_id *id,
				   const struct elf_file *module)
{
	struct elf_file *file = open_installed_debug(search->symfs, id);

	if (!file)
		file = module ? debug_file_find(module) : open_installed_debug("", id);
	return file ?: open_cached(search, id, "debug") ?: download(search, id, "debuginfod_find_debuginfo");
}
