/*
 * What .eh_frame says of a module's code: where each piece starts and ends, its rules for unwinding, and where
 * exceptions land in it. libdw answers for one address at a time, and cannot list the pieces.
 */
#pragma once

#include "symbols/elf_file.h"

/* A CIE. */
struct frame_family {
	struct cursor rules;
	uint64_t code_alignment, return_column;
	int64_t data_alignment;
	uint8_t address_encoding, table_encoding;
	bool has_augmentation, is_signal_frame;
};

/* An FDE. */
struct frame_entry {
	uint64_t address, size;
	uint64_t exception_table; /* or 0 */
	const uint8_t *rules;
	uint32_t rules_size, family;
};

struct eh_frame {
	ARRAY(struct frame_family) families;
	ARRAY(struct frame_entry) entries; /* by address */
};

/* Reads as many entries as are sound, which may be none. */
void eh_frame_init(struct eh_frame *frames, const struct elf_file *file);
/* The same from .debug_frame, which differs only in how its records are framed. */
void eh_frame_init_debug(struct eh_frame *frames, const struct elf_file *file);
/* Reads only the entry that may cover `address`, by the index in .eh_frame_hdr. False, and none, if there is no index.
 */
bool eh_frame_init_near(struct eh_frame *frames, const struct elf_file *file, uint64_t address);
void eh_frame_deinit(struct eh_frame *frames);
/* The entry that covers `address`, or NULL. */
const struct frame_entry *eh_frame_find(const struct eh_frame *frames, uint64_t address);

void frame_entry_visit_landing_pads(const struct frame_entry *entry, const struct elf_file *file,
				    void (*visit)(void *context, uint64_t address), void *context);
