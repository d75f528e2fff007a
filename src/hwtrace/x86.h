/* As much of an x86 instruction as following a trace takes. */
#pragma once

#include "hwtrace/flow.h"

enum { X86_SIZE_LIMIT = 15 };

struct x86_instruction {
	uint8_t size; /* 0 if the bytes are none */
	uint8_t kind; /* the enum step_kind of a branch, else STEP_RUN */
	bool is_direct;
	int32_t displacement; /* of a direct branch, from its end */
};

/* It reads no byte beyond the instruction. */
struct x86_instruction x86_decode(const uint8_t *code, size_t size, enum instruction_set set);
