/*
 * Turns one thread's branches into calls that balance. A trace has no stack pointer, so a return is matched by its
 * address, and failing that by its function. That also mends the stack after a longjmp, an exception or a gap.
 */
#pragma once

#include "hwtrace/flow.h"
#include "hwtrace/spool.h"

/* Zeroed but for its first two members, it is ready. */
struct call_tracker {
	struct catalog *catalog;
	struct spool_stream *stream;
	uint64_t resume_address; /* where tracing was last turned off */
	uint64_t signal_address; /* where the last signal came */
	bool has_had_gap;
	/* A call that is on its way through a PLT. */
	struct {
		bool is_open, is_tail, is_lazy;
		uint32_t function; /* the entry's; 0 if it has no name */
		uint64_t return_address;
	} stub;
};

/* Takes any step up to STEP_SYNC; that one only if the thread's place was not known. */
void call_tracker_follow(struct call_tracker *tracker, const struct step *branch);
void call_tracker_lose(struct call_tracker *tracker);
