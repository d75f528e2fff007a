/*
 * The self times of calls that are seen in parts: those that are open at a segment's edge, and those of a coroutine,
 * which may go on in another thread. Memory follows the calls that are open, not the length of the recording.
 */
#pragma once

#include "analysis/spread.h"
#include "base/map.h"
#include "model/source.h"

/* The end of one part of a call; or, with no group, a thread's move to another stack. */
struct fragment {
	uint64_t time;
	uint64_t value; /* the part's self time, or the stack's number */
	uint32_t task, group;
	uint32_t height, depth; /* among all of the thread's open calls, and on its own stack */
	uint8_t enter_flags, exit_flags;
};

/* A coroutine's call, from where it began or was resumed to where it was paused or ended. */
struct stint {
	uint64_t time, self;
	uint64_t call; /* the same for all of its stints */
	uint32_t group;
	bool is_last;
};

/* A zeroed one with a catalog is empty. */
struct fragments {
	struct catalog *catalog;
	struct map carried, paused; /* self times so far */
	struct map stack_by_task;
	ARRAY(struct stint) waiting; /* for those of other threads that may come before them */
	size_t left_waiting; /* when they were last sorted */
	ARRAY(struct spread) by_group; /* the self times of the calls that have ended */
};

/* Takes a segment's fragments. Segments come as they begin: `horizon` is when the next does, or UINT64_MAX. */
void fragments_add(struct fragments *fragments, const struct fragment *added, size_t count, uint64_t horizon);
void fragments_deinit(struct fragments *fragments);
