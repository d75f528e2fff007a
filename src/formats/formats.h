/* Opens a recording of any format, which is told by its contents. */
#pragma once

#include "model/source.h"

#define DEFAULT_RECORDING "tracelace.data"

/* `path` may be "-" for standard input, or NULL for the newest recording that has a default name. */
struct error *recording_open(const char *path, struct notices *notices, struct source **source) MUST_CHECK;
/* As above, from an open file that is the source's from then on, or closed if this fails. */
struct error *recording_open_file(int fd, const char *name, struct notices *notices, struct source **source) MUST_CHECK;

/* Whether the file at `path` starts as a recording does. */
bool recording_is_at(const char *path);
