/* The parameters and results of a module's functions, from its DWARF. What they point to lasts as long as this does. */
#pragma once

#include "symbols/data_type.h"
#include "symbols/elf_file.h"

struct signatures;

/* `file` must outlive it. One with no DWARF, nor a debug file, has no signatures. */
struct signatures *signatures_create(const struct elf_file *file);
void signatures_destroy(struct signatures *signatures);

/* Of the function that starts at `address`. The caller frees its parameters. */
bool signatures_find(struct signatures *signatures, uint64_t address, const char *symbol, struct signature *signature);
/* The type of a global variable, by its name without any scope. */
bool signatures_find_variable(struct signatures *signatures, const char *name, struct data_type *type);
/* An enum by its own name, or that of a typedef. */
bool signatures_find_enum(struct signatures *signatures, const char *name, struct data_type *type);
