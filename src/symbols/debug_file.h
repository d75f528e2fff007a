/* Finds the separate file that holds a stripped module's symbols and DWARF. */
#pragma once

#include "symbols/elf_file.h"

/* By build ID, then by .gnu_debuglink; NULL if there is none. A file of another build is never returned. */
struct elf_file *debug_file_find(const struct elf_file *module);
