/* This machine's registers, as far as unwinding needs them. They go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

enum { REGISTER_LIMIT = 40 };

struct registers {
	uint64_t known; /* a bit for each */
	uint64_t values[REGISTER_LIMIT];
};

struct register_roles {
	uint16_t elf_machine;
	uint8_t count, stack_pointer, frame_pointer, program_counter;
	uint64_t perf_mask; /* the sample_regs_user that asks for them all */
};

extern const struct register_roles register_roles;

/* Reads a sample's registers: a word for each bit of `mask`, which is the event's sample_regs_user. */
void registers_read_sampled(struct registers *registers, uint64_t mask, struct cursor *in);

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
	return number < REGISTER_LIMIT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->known |= UINT64_C(1) << number;
	registers->values[number] = value;
}
