/* Adds up a chunk of calls straight from its columns, which is quicker than making events of them. */
#pragma once

#include "formats/native/file.h"

/* A zeroed one is ready. It remembers the sink's groups, so it serves one sink. */
struct adder {
	ARRAY(uint32_t) group_of; /* by the file's function number; 0 until it is looked up */
	ARRAY(struct open_sums {
		struct call_sums sums;
		uint64_t open;
	})
	groups;
	ARRAY(uint32_t) stack;
	ARRAY(struct absence_in_call {
		uint64_t duration;
		uint32_t group;
		bool is_preempted;
	})
	absences;
};

/* False, with nothing added, if the chunk has gaps or values, or is unsound, or is too small to gain by this. */
bool adder_add_chunk(struct adder *adder, const struct native_file *file, const struct chunk_header *header,
		     const struct buffer columns[CALLS_COLUMNS], struct sums_sink *sink);
void adder_deinit(struct adder *adder);
