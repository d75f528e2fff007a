/* The types of a module's functions, from its DWARF, and where the calling convention puts them. */
#include <sys/mman.h>

#include "base/file.h"
#include "hook/convention.h"
#include "symbols/signatures.h"
#include "symbols/symbol_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void place_all(const struct elf_file *file)
{
	CLEANUP(symbol_table_deinit) struct symbol_table table = { 0 };
	struct signatures *signatures = signatures_create(file);
	struct signature signature;

	symbol_table_add(&table, file, SHT_SYMTAB);
	array_for_each(symbol, &table.symbols) {
		if (!signatures_find(signatures, symbol->address, symbol->name, &signature))
			continue;

		AUTO_FREE struct wire_step *steps = memory_allocate(signature.parameters.count, sizeof(*steps));
		convention_place_parameters(&signature, steps);
		array_deinit(&signature.parameters);
	}
	signatures_destroy(signatures);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("module", 0);
	struct elf_file *file = NULL;

	file_write(fd, data, size);
	error_destroy(elf_file_open_descriptor(fd, "module", &file));
	if (file)
		place_all(file);
	elf_file_destroy(file);
	return 0;
}
