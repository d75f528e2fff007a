/* The lines of `info` that describe the machine and the run. */
#pragma once

#include "model/source.h"
#include "record/child.h"

struct fact_sink {
	void (*put)(void *context, const struct fact *fact);
	void *context;
};

void facts_of_system(struct fact_sink sink, const char *command_line);
void facts_of_ending(struct fact_sink sink, const struct child *child, uint64_t elapsed);
