/* The procedure linkage table: the few instructions through which a module calls each function of another. */
#pragma once

#include "symbols/symbol_table.h"

/* Each entry has the name of the function that it leads to. There are none if the table's layout is not known. */
struct symbol_table plt_entries_of(const struct elf_file *file);
