/* perf.data, whoever wrote it, as a source. */
#pragma once

#include "formats/perfdata/layout.h"
#include "model/source.h"

bool perfdata_recognizes(const void *first_bytes, size_t size);

/* `fd` is seekable, and belongs to the source if this succeeds. `name` is for messages. */
struct error *perfdata_open(int fd, const char *name, struct notices *notices, struct source **source) MUST_CHECK;
