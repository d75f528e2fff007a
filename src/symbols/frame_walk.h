/*
 * Runs the rules of one entry of .eh_frame or .debug_frame, from lower addresses to higher, in fixed memory.
 * libdw starts afresh for each address, and allocates room for as many registers as a damaged rule names.
 */
#pragma once

#include "symbols/eh_frame.h"
#include "symbols/registers.h"

enum { FRAME_BASE_UNKNOWN = UINT16_MAX, FRAME_STATES = 8 };

/* The frame's address is `base + offset`, where `base` is a DWARF register number; or else what `expression` gives. */
struct frame_rule {
	int64_t offset;
	const uint8_t *expression; /* or NULL */
	uint16_t expression_size;
	uint16_t base;
	bool has_no_caller;
};

/* Where the caller's value of a register is. Offsets are from the frame's address. */
struct saved_register {
	const uint8_t *expression;
	int32_t operand; /* the offset, the other register's number, or the expression's size */
	uint8_t number;
	enum __attribute__((packed)) saved_kind {
		SAVED_NOWHERE,
		SAVED_AT_OFFSET,
		SAVED_AS_OFFSET,
		SAVED_IN_REGISTER,
		SAVED_AT_EXPRESSION,
		SAVED_AS_EXPRESSION,
	} kind;
};

/* By DWARF number. A zeroed one is ready. */
struct saved_registers {
	struct saved_register now[REGISTER_LIMIT], initial[REGISTER_LIMIT], remembered[FRAME_STATES][REGISTER_LIMIT];
};

struct frame_walk {
	const struct frame_family *family;
	struct cursor rules;
	uint64_t next_change;
	struct frame_rule rule, remembered[FRAME_STATES];
	unsigned remembered_count, next_slot;
	struct saved_registers *saved;
};

/* The walk keeps `saved` up to date. It is NULL if only the frame's address is wanted. */
void frame_walk_init(struct frame_walk *walk, const struct eh_frame *frames, const struct frame_entry *entry,
		     struct saved_registers *saved);
/* From a rule that cannot be followed to the entry's end, the frame's address is unknown. */
const struct frame_rule *frame_walk_to(struct frame_walk *walk, uint64_t address);
