/*
 * A folder of symbols for modules that were stripped: --with-syms. For a module NAME it holds NAME.sym, as a
 * uftrace.data folder does, or an ELF file NAME or NAME.debug. One of another build is never used.
 */
#pragma once

#include "symbols/symbol_text.h"

struct symbol_folder {
	const char *path; /* NULL for no folder */
	struct notices *notices;
	struct arena names;
	bool was_used;
};

/* Adds the module's functions, and returns whether the folder has them. Their names last as long as it does. */
bool symbol_folder_add(struct symbol_folder *folder, const char *module_path, const struct build_id *id,
		       struct symbol_table *table);
/* Warns if the folder had nothing for any module. */
void symbol_folder_deinit(struct symbol_folder *folder);

/* Names the catalog's nameless functions from the folder at `path`: those that it has, and those that it gets. */
void symbol_folder_attach(struct catalog *catalog, const char *path, struct notices *notices);
