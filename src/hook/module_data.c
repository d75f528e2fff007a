#include "hook/module_data.h"

#include "base/text.h"
#include "symbols/demangle.h"

static bool section_holds(const struct elf_file *file, const char *name, const char *text)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);
	Elf_Data *bytes = section ? elf_getdata(section, NULL) : NULL;

	return bytes && bytes->d_buf && memmem(bytes->d_buf, bytes->d_size, text, strlen(text));
}

struct module_data *module_data_create(const struct study *study)
{
	static const char libcxx_namespace[] = "NSt3__1";
	struct module_data *data = NEW(struct module_data);

	data->study = study;
	data->uses_libcxx = section_holds(study->file, ".dynstr", libcxx_namespace) ||
			    section_holds(study->file, ".strtab", libcxx_namespace);
	return data;
}

void module_data_destroy(struct module_data *data)
{
	signatures_destroy(data->signatures);
	symbol_table_deinit(&data->variables);
	symbol_table_deinit(&data->functions);
	map_deinit(&data->names);
	arena_deinit(&data->strings);
	free(data);
}

static const struct elf_file *fullest_file(const struct study *study)
{
	return study->has_map && study->map.debug_file ? study->map.debug_file : study->file;
}

struct signatures *module_data_signatures(struct module_data *data)
{
	if (!data->signatures)
		data->signatures = signatures_create(data->study->file);
	return data->signatures;
}

static void read_symbols(struct module_data *data)
{
	const struct elf_file *file = fullest_file(data->study);

	if (data->has_symbols)
		return;
	data->has_symbols = true;
	if (!symbol_table_add(&data->functions, file, SHT_SYMTAB))
		symbol_table_add(&data->functions, data->study->file, SHT_DYNSYM);
	if (!symbol_table_add_variables(&data->variables, file, SHT_SYMTAB))
		symbol_table_add_variables(&data->variables, data->study->file, SHT_DYNSYM);
	symbol_table_sort(&data->functions);
	symbol_table_sort(&data->variables);
}

static const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address)
{
	size_t rank = array_rank_by(&table->symbols, address, address);

	if (!rank)
		return NULL;

	const struct symbol *last = &table->symbols.items[rank - 1], *first = last;
	while (first > table->symbols.items && first[-1].address == last->address)
		first--;
	while (first <= last && address - first->address >= first->size)
		first++;
	return first <= last ? first : NULL;
}

/* A variable that an executable has copied from a library has that library's version after its name. */
static const char *name_of(struct module_data *data, const struct symbol *symbol)
{
	const char *name = map_get_pointer(&data->names, (uintptr_t)symbol);

	if (name)
		return name;

	AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(symbol->name, "@"), symbol->name);
	AUTO_FREE char *plain = demangle(bare, DEMANGLE_SIMPLE);

	name = arena_string(&data->strings, plain);
	map_put_pointer(&data->names, (uintptr_t)symbol, name);
	return name;
}

const char *module_data_name_at(struct module_data *data, uint64_t address)
{
	read_symbols(data);

	const struct symbol *symbol = symbol_at(&data->variables, address) ?: symbol_at(&data->functions, address);
	return symbol ? name_of(data, symbol) : NULL;
}

const struct symbol *module_data_find_variable(struct module_data *data, const char *name)
{
	const struct symbol *found = NULL;

	read_symbols(data);
	array_for_each(symbol, &data->variables.symbols)
		if (strstr(symbol->name, without_scope(name)) && (!found || found->binding == STB_LOCAL) &&
		    (text_equal(symbol->name, name) || text_equal(name_of(data, symbol), name)))
			found = symbol;
	return found;
}
