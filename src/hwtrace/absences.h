/* Moves threads' switches off the CPU and back from the history's stream into their own, between their calls. */
#pragma once

#include "formats/perfdata/history.h"
#include "hwtrace/spool.h"

/* The kind that a switch has in the history once it has been moved. */
enum { EVENT_MOVED = EVENT_KINDS };

/* A zeroed one is empty. */
struct absences {
	ARRAY(struct absence_events) all; /* by task, then by time */
};

void absences_init(struct absences *absences, struct history *history);
void absences_deinit(struct absences *absences);

/* Moves those that began by `time`. `*taken` counts the stream's own, from 0. */
void absences_move(const struct absences *absences, struct spool_stream *stream, size_t *taken, uint64_t time);
