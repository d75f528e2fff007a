/* A stretch of a source that stays in use, as a source of its own. Calls that cross an edge are carried there. */
#pragma once

#include "model/source.h"

struct stretch {
	uint64_t from, to;
	uint32_t task; /* or 0 for all */
};

static inline bool stretch_overlaps(struct stretch stretch, const struct segment *segment)
{
	return segment->end >= stretch.from && segment->begin <= stretch.to;
}

/* It borrows the whole source's catalog and summary, so it ends with window_deinit(), not source_destroy(). */
struct window {
	struct source source, *whole;
	struct stretch stretch;
};

/* Returns the source to read, which is `whole` if the stretch leaves nothing out. */
struct source *window_init(struct window *window, struct source *whole, struct stretch stretch);
void window_deinit(struct window *window);

/* The number among the whole's segments of segment `index` of `source`, which window_init() returned. */
static inline size_t window_origin(const struct window *window, const struct source *source, size_t index)
{
	return source == window->whole ? index : source->segments.items[index].locator;
}
