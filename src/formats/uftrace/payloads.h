/* What follows a record: a call's values, each padded to four bytes, or an event's data. Values go to `out`. */
#pragma once

#include "formats/uftrace/folder.h"
#include "formats/uftrace/record.h"

enum { PAYLOAD_LIMIT = 16 << 10 };

struct payload_context {
	struct folder *folder;
	const struct program *program;
	uint64_t time;
};
void payload_read_values(struct payload_context context, const struct callee *callee, enum direction direction,
			 struct cursor *in, struct buffer *out);
/* The size of values that have no string among them; else 0. */
size_t payload_fixed_size(const value_specs *specs);
/* The size of these values, which is more than `room` if they do not fit. */
size_t payload_size(const value_specs *specs, const char *bytes, size_t room);
void payload_read_marker(const struct folder *folder, uint64_t number, struct cursor data, struct buffer *out);

/* A payload was read rightly if a record follows it. With wrong specs, that is most unlikely. */
static inline bool record_may_follow(struct record next, struct record record)
{
	enum { LEEWAY = 1 << 30 };

	return (next.word & MAGIC_MASK) == MAGIC &&
	       ((next.word & TYPE_MASK) == RECORD_LOST || next.time + LEEWAY >= record.time);
}

/* Where the record after a call's values starts, or NULL if that is not plain. A record can start at `last`. */
static inline const char *payload_skip(const struct callee *callee, const char *at, const char *last)
{
	struct record record = record_at(at);
	enum direction direction = record.word & RECORD_EXIT ? ON_EXIT : ON_ENTRY;

	at += RECORD_SIZE;
	if (at >= last)
		return NULL;

	size_t room = MIN((size_t)(last - at), PAYLOAD_LIMIT) & -sizeof(uint64_t);
	size_t size = callee->fixed_sizes[direction] ?: payload_size(&callee->specs[direction], at, room);
	if (!size || size > room)
		return NULL;
	/* A branch for the commonest size lets the processor start on the next record before it knows this one's. */
	if (size <= sizeof(uint64_t) && record_may_follow(record_at(at + sizeof(uint64_t)), record))
		return at + sizeof(uint64_t);
	at += roundup(size, sizeof(uint64_t));
	return record_may_follow(record_at(at), record) ? at : NULL;
}
