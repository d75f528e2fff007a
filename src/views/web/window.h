/* A stretch of a source that stays in use, as a source of its own. Calls that cross an edge are carried there. */
#pragma once

#include "model/source.h"

struct stretch {
	uint64_t from, to;
	uint32_t task; /* or 0 for all */
};

/* It borrows the whole source's catalog and summary, so it ends with window_deinit(), not source_destroy(). */
struct window {
	struct source source, *whole;
	struct stretch stretch;
};

/* Returns the source to read, which is `whole` if the stretch leaves nothing out. */
struct source *window_init(struct window *window, struct source *whole, struct stretch stretch);
void window_deinit(struct window *window);
