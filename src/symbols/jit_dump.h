/* A jitdump file, jit-PID.dump, in either byte order. A process announces one by mapping it as code. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit_table.h"

/* Whether a mapping of this path is such an announcement. */
bool jit_dump_is_named(const char *path);

/*
 * Adds the functions that were loaded and moved, with their lines. Their times are CLOCK_MONOTONIC's, and are dropped
 * unless `keep_times` says that the samples' are too. On an error, what came before it has been added. A last record
 * that is cut short is no error: the process may be writing it.
 */
struct error *jit_dump_parse(struct jit_table *table, struct cursor in, bool keep_times) MUST_CHECK;
