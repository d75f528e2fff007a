/* The text files that users hand us for options and for symbols. */
#include "cli/option_file.h"
#include "symbols/symbol_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(arena_deinit) struct arena memory = { 0 };
	CLEANUP(symbol_table_deinit) struct symbol_table table = { 0 };
	char **words;

	struct error *error = option_file_split(&memory, (const char *)data, size, &words);
	for (; !error && *words; words++)
		if (strpbrk(*words, "\r\n"))
			abort();
	error_destroy(error);

	symbol_table_add_text(&table, arena_copy(&memory, data, size), &(struct build_id){ 2, { 0xab, 0xcd } });
	array_for_each(symbol, &table.symbols)
		if (!*symbol->name)
			abort();
	return 0;
}
