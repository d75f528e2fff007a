/* A module's rules for finding the caller's registers at each instruction. Any thread may ask. */
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"
#include "symbols/elf_file.h"

struct unwind_table;

/* NULL if the file is for another machine. It must outlive the table. */
struct unwind_table *unwind_table_create(const struct elf_file *file);
void unwind_table_destroy(struct unwind_table *table);

/* Where a value is. Nearly all are an offset from a register or from the frame's address, and need no expression. */
struct unwind_location {
	const Dwarf_Op *expression; /* or NULL */
	int32_t offset;
	uint8_t expression_size;
	uint8_t number; /* the register that this restores; for the frame's address, the one that it is reckoned from */
};

struct unwind_rule {
	struct unwind_location frame_address;
	bool is_signal_frame, has_no_caller;
	uint8_t return_column, saved_count;
	struct unwind_location saved[];
};

/* The rule for the instruction at `file_offset`, allocated in `memory`; or NULL. */
const struct unwind_rule *unwind_table_find(struct unwind_table *table, uint64_t file_offset, struct arena *memory);
