/* A perf map file, /tmp/perf-PID.map: a line of "ADDRESS SIZE NAME" for each function, with the numbers in hex. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "symbols/jit_table.h"

/* Adds the functions of `text` as made at `time`. Returns how many lines were neither functions nor blank. */
size_t jit_map_parse(struct jit_table *table, const char *text, size_t size, uint64_t time);

/*
 * Opens a map or a jitdump file, unless it may not be the process's own: it is not a plain file, belongs to neither
 * `owner` nor root, or was last written before `started`, in nanoseconds of CLOCK_REALTIME (0 if that is not known).
 * A file that does not exist is no error, and gives -1.
 */
struct error *jit_file_open(const char *path, uid_t owner, uint64_t started, int *fd) MUST_CHECK;
