#include "symbols/registers.h"

#include <asm/perf_regs.h>
#include <elf.h>

/* In the order of their DWARF numbers. */
static const uint8_t perf_numbers[] = {
	PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,	PERF_REG_X86_SI,  PERF_REG_X86_DI,
	PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,  PERF_REG_X86_R9,	PERF_REG_X86_R10, PERF_REG_X86_R11,
	PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14, PERF_REG_X86_R15, PERF_REG_X86_IP,
};

const struct register_roles register_roles = {
	.elf_machine = EM_X86_64,
	.count = COUNT_OF(perf_numbers),
	.frame_pointer = 6,
	.stack_pointer = 7,
	.program_counter = 16,
	.perf_mask = ((2U << PERF_REG_X86_IP) - 1) | 0xffU << PERF_REG_X86_R8,
};

void registers_read_sampled(struct registers *registers, uint64_t mask, struct cursor *in)
{
	uint64_t sampled[64];

	for (uint64_t left = mask; left; left &= left - 1)
		sampled[__builtin_ctzll(left)] = cursor_u64(in);
	registers->known = 0;
	for (unsigned i = 0; i < COUNT_OF(perf_numbers); i++)
		if (mask >> perf_numbers[i] & 1)
			registers_set(registers, i, sampled[perf_numbers[i]]);
}
