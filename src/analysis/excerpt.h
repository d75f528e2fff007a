/* One call and all within it, as a source of its own, so that any view can show it. Its depths start at 0. */
#pragma once

#include "analysis/slowest.h"

/* It borrows from `whole`, and needs no deinit. Of a coroutine's call, it has the part since it was last resumed. */
struct excerpt {
	struct source source;
	struct source_operations operations;
	struct source *whole;
	struct call_place call;
	struct segment segment;
};

void excerpt_init(struct excerpt *excerpt, struct source *whole, const struct call_place *call);
