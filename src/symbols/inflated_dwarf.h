/*
 * A module's DWARF, opened for names, ranges and lines. Distributions compress debug files, and libdw would inflate
 * every section in turn with zlib, which for libc alone takes longer than the rest of a report.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct inflated_dwarf {
	Dwarf *dwarf; /* NULL if the file has none */
	Elf *elf;
	char *bytes;
};

/* Location lists and macros may be missing. `file` must outlive the result. */
void inflated_dwarf_init(struct inflated_dwarf *out, const struct elf_file *file);
void inflated_dwarf_deinit(struct inflated_dwarf *inflated);
