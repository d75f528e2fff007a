/* Readers that need no values, and are made when they are first used. */
#pragma once

#include "base/parallel.h"
#include "model/source.h"

static inline struct reader *reader_restart(struct reader **reader, struct source *source, size_t segment)
{
	*reader = *reader ?: reader_create(source);
	(*reader)->needs_no_values = true;
	reader_start(*reader, &source->segments.items[segment]);
	return *reader;
}

/* One for each worker. */
static inline struct reader **readers_create(void)
{
	return memory_allocate(parallel_workers(), sizeof(struct reader *));
}

static inline void readers_destroy(struct reader **readers)
{
	for (unsigned i = 0; i < parallel_workers(); i++)
		reader_destroy(readers[i]);
	free(readers);
}
