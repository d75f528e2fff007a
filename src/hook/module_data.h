/* What only captures ask of a module: types, and the names of its variables. Each part is read when first needed. */
#pragma once

#include "hook/study.h"
#include "symbols/signatures.h"

struct module_data {
	const struct study *study;
	bool uses_libcxx;
	struct signatures *signatures;
	bool has_symbols;
	struct symbol_table variables, functions;
	struct map names; /* demangled, by struct symbol */
	struct arena strings;
};

struct module_data *module_data_create(const struct study *study);
void module_data_destroy(struct module_data *data);

struct signatures *module_data_signatures(struct module_data *data);
/* Of the function or the variable that holds the address, or NULL. */
const char *module_data_name_at(struct module_data *data, uint64_t address);
static inline const char *without_scope(const char *name)
{
	return strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
}

/* By its symbol or its C++ name; NULL if there is none. */
const struct symbol *module_data_find_variable(struct module_data *data, const char *name);
