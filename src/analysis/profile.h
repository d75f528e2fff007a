/* Calls and times added up by function, module or thread. Segments are read on every core, in any order. */
#pragma once

#include "analysis/histogram.h"
#include "analysis/labels.h"
#include "base/progress.h"
#include "model/source.h"

enum grouping { GROUP_BY_FUNCTION, GROUP_BY_MODULE, GROUP_BY_THREAD };

struct totals {
	uint64_t calls;
	uint64_t total; /* time with the row anywhere on the stack, so recursion counts once */
	uint64_t self; /* time with it on top */
	uint64_t longest;
	struct histogram durations; /* of whole calls */
};

/* Functions that show the same name in the same module share a row. */
struct profile_row {
	uint32_t function, task; /* one of those that it stands for */
	struct totals totals;
};

struct profile {
	ARRAY(struct profile_row) rows; /* in no particular order */
	uint64_t gaps, lost;
};

struct profile_request {
	enum grouping grouping;
	bool wants_durations;
	struct labels *labels;
	struct progress *progress;
};

void profile_init(struct profile *profile, struct source *source, const struct profile_request *request);
void profile_deinit(struct profile *profile);
