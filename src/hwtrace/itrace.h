/* What to make of a hardware trace, as perf's --itrace spells it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum period_unit { PERIOD_INSTRUCTIONS, PERIOD_TICKS, PERIOD_NANOSECONDS };

/* A zeroed one stands for no --itrace: calls, or a profiler's samples. */
struct itrace {
	bool is_given;
	uint32_t spelled; /* a bit for each letter of the alphabet that the user gave */
	bool instructions, branches, calls, returns, transactions, errors, packets;
	bool hides_overflows, hides_losses;
	enum period_unit unit;
	uint64_t period;
	uint32_t stack_depth; /* of a sample; 0 for none */
};

/* The empty string asks for perf's default. */
struct error *itrace_parse(const char *text, struct itrace *itrace) MUST_CHECK;

static inline bool itrace_has_letter(const struct itrace *itrace, char letter)
{
	return itrace->spelled >> (letter - 'a') & 1;
}

static inline bool itrace_wants_branches(const struct itrace *itrace)
{
	return itrace->branches || itrace->calls || itrace->returns;
}

/* Whether enter and exit events are made. */
static inline bool itrace_wants_nesting(const struct itrace *itrace)
{
	return !itrace->is_given || (itrace->calls && itrace->returns);
}

/* Whether more than the packets is needed. */
static inline bool itrace_wants_decoding(const struct itrace *itrace)
{
	return !itrace->packets || itrace->instructions || itrace_wants_branches(itrace) || itrace->transactions ||
	       itrace->errors;
}
