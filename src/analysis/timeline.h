/* All streams of a source, merged into one order of time. A stream is open only between its first and last event. */
#pragma once

#include "base/arena.h"
#include "model/source.h"

/* Starts with the segments that reach `from`, so earlier events may come too. */
struct timeline *timeline_create(struct source *source, uint64_t from);
void timeline_destroy(struct timeline *timeline);

/* Up to `capacity` events, or 0 at the end. Their payloads are copied into `payloads`. */
size_t timeline_read(struct timeline *timeline, struct event *events, size_t capacity, struct arena *payloads);
