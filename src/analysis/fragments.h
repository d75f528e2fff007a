/*
 * The self times of calls that are seen in parts: those that are open at a segment's edge, and those of a coroutine,
 * which may go on in another thread. Parts are joined in order of time, and only open calls take memory.
 */
#pragma once

#include "analysis/spread.h"
#include "base/map.h"
#include "model/source.h"

/* The end of one part of a call; or, with no group, a thread's move to another stack. */
struct fragment {
	uint64_t time;
	uint64_t value; /* the part's self time, or the stack's number */
	uint64_t serial; /* set when it is added */
	uint32_t task, group;
	uint32_t height, depth; /* among all of the thread's open calls, and on its own stack */
	uint8_t enter_flags, exit_flags;
};

/* A zeroed one with a catalog is empty. */
struct fragments {
	struct catalog *catalog;
	ARRAY(struct fragment) waiting;
	size_t left_waiting; /* by the last join */
	uint64_t added;
	struct map self_so_far, stack_by_task;
	ARRAY(struct spread) by_group; /* the self times of the calls that have ended */
};

/* Takes one segment's fragments. None that is added later may be earlier than `horizon`: UINT64_MAX ends the work. */
void fragments_add(struct fragments *fragments, const struct fragment *added, size_t count, uint64_t horizon);
void fragments_deinit(struct fragments *fragments);
