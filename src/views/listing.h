/* Drives a view that prints events in order of time. Batches are formatted on every core and written in order. */
#pragma once

#include "views/view.h"

enum { LISTING_TEXT_LIMIT = 1 << 20 };

struct listing {
	/* Sees each batch in order, before it is formatted. May be NULL. */
	void (*observe)(void *context, const struct event *events, size_t count);
	/*
	 * Appends the text of some events, and returns how many: all, unless `out` grows past LISTING_TEXT_LIMIT. An
	 * enter is never the last of a batch while more events follow. Several threads call it at once.
	 */
	size_t (*format)(const void *context, const struct event *events, size_t count, struct buffer *out);
	void *context;
};

/* False if the output was closed before the end. */
bool listing_print(const struct view *view, const struct listing *listing);
