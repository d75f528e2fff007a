/*
 * The names and fields of tracepoints, from the copies of tracefs's `format` files that a perf.data holds. Their
 * "print fmt" is a C expression, and is not evaluated: the file may be anyone's.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

struct tracepoint {
	const char *name; /* "sched:sched_switch" */
	const struct tracepoint_field *fields;
	size_t field_count;
};

/* A zeroed one is empty. */
struct tracepoints {
	struct map by_id;
	struct arena arena;
};

/* Reads tracing data. On an error, the tracepoints before it have been added. */
struct error *tracepoints_parse(struct tracepoints *tracepoints, struct cursor in) MUST_CHECK;
void tracepoints_deinit(struct tracepoints *tracepoints);

/* By an attr's `config`; NULL if there is none. */
static inline const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, uint64_t id)
{
	return map_get_pointer(&tracepoints->by_id, id);
}

/* Appends the fields of a sample's raw data to a list of values (model/values.h). */
void tracepoint_append_values(const struct tracepoint *tracepoint, struct cursor raw, struct buffer *list);
