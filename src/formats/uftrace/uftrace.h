/* A uftrace.data directory of format 4, as a source. */
#pragma once

#include "model/source.h"

/* The bytes are the first of the directory's file `info`. */
bool uftrace_recognizes(const void *first_bytes, size_t size);
/* `fd` is the directory, and becomes the source's if this succeeds. */
struct error *uftrace_open(int fd, const char *name, struct notices *notices, struct source **source) MUST_CHECK;
