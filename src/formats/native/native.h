/* The native file as a source. */
#pragma once

#include "model/source.h"

bool native_recognizes(const void *first_bytes, size_t size);

/* `fd` is seekable, and belongs to the source if this succeeds. `name` is for messages. */
struct error *native_open(int fd, const char *name, struct notices *notices, struct source **source) MUST_CHECK;
