#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/text.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* `checksum` decides when the module has no build ID. Frees `path`. */
static struct elf_file *open_if_matching(const struct elf_file *module, char *path, uint32_t checksum)
{
	struct elf_file *file = text_equal(path, module->path) ? NULL : elf_file_try(path);

	free(path);
	if (file && (module->build_id.size ? build_id_equal(&module->build_id, &file->build_id) :
					     crc32_z(0, file->bytes, file->size) == checksum))
		return file;
	elf_file_destroy(file);
	return NULL;
}

static struct elf_file *find_by_build_id(const struct elf_file *module)
{
	AUTO_BUFFER(id);

	if (module->build_id.size < 2)
		return NULL;
	text_append_hex(&id, module->build_id.bytes, module->build_id.size);

	const char *hex = buffer_terminated(&id);
	return open_if_matching(module, string_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2), 0);
}

static struct elf_file *find_by_link(const struct elf_file *module)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
	GElf_Word checksum;
	const char *name = dwelf_elf_gnu_debuglink(module->elf, &checksum);
	int folder_length = (int)(path_base_name(module->path) - module->path);
	struct elf_file *file = NULL;

	for (size_t i = 0; name && !file && i < COUNT_OF(places); i++) {
		char *path = string_format("%s%.*s%s%s", places[i].before, folder_length, module->path, places[i].after,
					   name);

		file = open_if_matching(module, path, checksum);
	}
	return file;
}

struct elf_file *debug_file_find(const struct elf_file *module)
{
	return find_by_build_id(module) ?: find_by_link(module);
}
