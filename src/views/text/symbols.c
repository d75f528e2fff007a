#include "views/text/symbols.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "symbols/debug_file.h"
#include "symbols/plt.h"
#include "symbols/symbol_table.h"
#include "views/text/columns.h"

struct tables {
	struct symbol_table own, imported;
};

static void append_table(struct buffer *text, const char *title, struct symbol_table *table, enum demangling demangling)
{
	buffer_printf(text, "%s%s\n", text->size ? "\n\n" : "", title);
	buffer_fill(text, '=', strlen(title));
	buffer_u8(text, '\n');
	symbol_table_sort(table);
	array_for_each(symbol, &table->symbols) {
		AUTO_FREE char *name = demangle(symbol->name, demangling);

		buffer_printf(text, "[%2td] %#" PRIx64 ": ", symbol - table->symbols.items, symbol->address);
		name_append(text, name);
		buffer_printf(text, " (size: %" PRIu64 ")\n", symbol->size);
	}
}

/* Empties the tables. */
static void print_tables(struct printer *printer, struct tables *tables, enum demangling demangling)
{
	AUTO_BUFFER(text);

	append_table(&text, "Normal symbols", &tables->own, demangling);
	append_table(&text, "Dynamic symbols", &tables->imported, demangling);
	printer->write(printer, text.bytes, text.size);
	symbol_table_deinit(&tables->own);
	symbol_table_deinit(&tables->imported);
}

/* Those that are called without a PLT have no address. */
static struct symbol_table imports_of(const struct elf_file *file)
{
	struct symbol_table imports = plt_entries_of(file);
	CLEANUP(map_deinit) struct map in_plt = { 0 };
	GElf_Shdr header;
	GElf_Sym entry;
	Elf_Scn *section = elf_file_next_section(file, SHT_DYNSYM, NULL, &header);

	array_for_each(import, &imports.symbols)
		map_put(&in_plt, hash_string(import->name, 0), true);
	for (int i = 1; section && gelf_getsym(elf_getdata(section, NULL), i, &entry); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);

		if (name && entry.st_shndx == SHN_UNDEF && GELF_ST_TYPE(entry.st_info) == STT_FUNC &&
		    !map_get(&in_plt, hash_string(name, 0)))
			array_push(&imports.symbols, (struct symbol){ .name = name });
	}
	return imports;
}

void symbols_print_file(struct printer *printer, const struct elf_file *file, enum demangling demangling)
{
	struct tables tables = { .imported = imports_of(file) };
	struct elf_file *debug_file = NULL;

	if (!symbol_table_add(&tables.own, file, SHT_SYMTAB) &&
	    !((debug_file = debug_file_find(file)) && symbol_table_add(&tables.own, debug_file, SHT_SYMTAB)))
		symbol_table_add(&tables.own, file, SHT_DYNSYM);
	print_tables(printer, &tables, demangling);
	elf_file_destroy(debug_file);
}

static void print_recorded(const struct view *view, uint32_t executable)
{
	struct catalog *catalog = view->source->catalog;
	struct tables tables = { 0 };

	for (uint32_t i = 1; i < catalog->function_count; i++) {
		const struct function *function = catalog_function(catalog, i);
		struct symbol_table *table = function->is_import ? &tables.imported : &tables.own;

		if (function->is_import || function->module == executable)
			array_push(&table->symbols, (struct symbol){ .address = function->address,
								     .size = function->size,
								     .name = function->name });
	}
	print_tables(view->printer, &tables, view->labels->demangling);
}

void symbols_print(const struct view *view)
{
	struct catalog *catalog = view->source->catalog;
	uint32_t executable = catalog_task(catalog, catalog->task_count > 1)->executable;
	const struct module *module = catalog_module(catalog, executable);
	struct elf_file *file = elf_file_try(module->path);

	if (file && (!module->build_id.size || build_id_equal(&module->build_id, &file->build_id))) {
		symbols_print_file(view->printer, file, view->labels->demangling);
	} else {
		notice_warn(view->source->notices,
			    "%s is gone or has been rebuilt, so these are only the functions in the recording",
			    module->path);
		print_recorded(view, executable);
	}
	elf_file_destroy(file);
}
