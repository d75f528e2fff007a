/*
 * Takes apart the frames in which a CoreSight sink interleaves its sources (CoreSight Architecture Specification,
 * "Trace Formatter"). OpenCSD can too, but an error in one source's trace would then cost all the others theirs.
 */
#pragma once

#include "base/cursor.h"

enum {
	FRAME_SIZE = 16,
	SOURCE_NONE = 0, /* of padding, and of what comes before the first ID */
	SOURCE_RESERVED = 0x70, /* IDs from here on mark triggers and flushes, and carry no trace */
	SOURCE_IDS = 128,
	SOURCE_UNFORMATTED = SOURCE_IDS, /* of all the bytes of a trace that has no frames */
	SOURCE_BARRIER, /* of no bytes: the driver marks where trace was lost */
};

struct frames {
	struct cursor in;
	bool is_unformatted;
	uint8_t source;
	unsigned next; /* in the frame at hand; 0 if there is none */
	unsigned ids; /* a bit for each of its bytes that is not trace */
	uint8_t bytes[FRAME_SIZE];
};

/* Some bytes of one source. Their cursor has the offsets that they had among the frames. */
struct source_run {
	unsigned source;
	struct cursor bytes;
};

static inline struct frames frames_over(struct cursor in, bool is_unformatted)
{
	return (struct frames){ in, .is_unformatted = is_unformatted };
}

/* False at the end. A run is within one frame's length, and lasts until the next call. */
bool frames_next(struct frames *frames, struct source_run *run);
