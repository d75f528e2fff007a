/*
 * A walk is serial, and most of a file is plain entries and exits. So a large file is first looked through on every
 * core, a stretch at a time, and the walk that leaves the bookmarks leaps over each stretch that fits where it stands.
 */
#pragma once

#include "formats/uftrace/record.h"

enum { STRETCH_RECORDS = 4096, STRETCH_SIZE = STRETCH_RECORDS * RECORD_SIZE };

struct stretch {
	bool is_plain; /* only entries and exits with no payload, in order, that nest; else the rest is not set */
	uint64_t first_time, last_time;
	int32_t first_level; /* of the call that is open at its start */
	/* The exits of calls that began before it, and then the entries of those that it leaves open. */
	ARRAY(struct record) unpaired;
	size_t exits;
};

typedef ARRAY(struct stretch) stretch_list;

/* Item N is of the bytes from N * STRETCH_SIZE. */
void stretches_find(stretch_list *stretches, int fd, uint64_t file_size);
void stretches_deinit(stretch_list *stretches);
