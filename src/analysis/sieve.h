/* Takes whole kinds of things out of a source as it is read, for every view alike. */
#pragma once

#include "model/source.h"

struct sieve {
	bool no_library_calls; /* what they call back stays, one level up */
	bool no_values; /* arguments and return values */
	bool no_events; /* markers, and all that the kernel tells of a task */
	bool no_switches, no_preemptions;
};

/* Before the source has a reader. A sieve that takes nothing out costs nothing. */
void sieve_attach(struct source *source, const struct sieve *sieve);
