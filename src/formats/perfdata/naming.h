/*
 * Turns the addresses of a perf.data into functions and lines of its catalog. Names that the recording stores come
 * first, then those of files on this machine. A module is opened when it is first hit. Any thread may ask.
 */
#pragma once

#include "formats/perfdata/file.h"
#include "symbols/unwind_table.h"

/* The frames that one address stands for, innermost first: several where calls were inlined, and never none. */
struct place {
	uint32_t count;
	struct place_frame {
		uint32_t function, line;
	} frames[];
};

/* An address that a process ran at some time. */
struct code_address {
	const struct mapping *mapping; /* or NULL */
	uint64_t address, time;
	int32_t pid;
};

struct naming *naming_create(struct perfdata_file *file);
/* Also warns of the modules that were hit and had no names. */
void naming_destroy(struct naming *naming);

/* It lives as long as the naming. */
const struct place *naming_place(struct naming *naming, const struct code_address *code);
/* Whether the answer for an address in `mapping`, which may be NULL, depends on the process and the time too. */
bool naming_varies(const struct naming *naming, const struct mapping *mapping);

/* NULL if the mapping's file is not at hand. */
struct unwind_table *naming_unwind_table(struct naming *naming, const struct mapping *mapping);
