#include "symbols/plt.h"

/* The imports that have a PLT entry, in the entries' order, which is that of their GOT slots. */
static void list_imports(const struct elf_file *file, struct symbol_table *imports)
{
	GElf_Shdr header, symbols_header;
	Elf_Scn *section = elf_file_section(file, ".rela.plt", &header);
	Elf_Scn *symbols = section ? elf_getscn(file->elf, header.sh_link) : NULL;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!symbols || !gelf_getshdr(symbols, &symbols_header))
		return;
	for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &relocation); i++) {
		const char *name = NULL;

		if (gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info), &symbol))
			name = elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name);
		array_push(&imports->symbols, (struct symbol){ .address = relocation.r_offset, .name = name ?: "" });
	}
	symbol_table_sort(imports);
}

/* The entries fill the end of their section. With a .plt.sec, .plt has only the code that binds them. */
struct symbol_table plt_entries_of(const struct elf_file *file)
{
	CLEANUP(symbol_table_deinit) struct symbol_table imports = { 0 };
	struct symbol_table entries = { 0 };
	GElf_Shdr plt;

	if (!elf_file_section(file, ".plt.sec", &plt) && !elf_file_section(file, ".plt", &plt))
		return entries;
	list_imports(file, &imports);

	uint64_t size = plt.sh_entsize ?: plt.sh_addralign, count = imports.symbols.count;
	if (!size || count > plt.sh_size / size || plt.sh_size / size - count > 2)
		return entries;
	for (uint64_t i = 0; i < count; i++) {
		struct symbol entry = { .address = plt.sh_addr + plt.sh_size - (count - i) * size, .size = size };

		entry.name = imports.symbols.items[i].name;
		if (*entry.name)
			array_push(&entries.symbols, entry);
	}
	return entries;
}
