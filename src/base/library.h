/* Libraries that are loaded on first use, so that only the commands that need one wait for it. */
#pragma once

#include "base/error.h"

/* For a list of a library's functions: declares a pointer in a struct named `api`, and finds it. */
#define LIBRARY_POINTER(name) __typeof__(name) *name;
#define LIBRARY_SYMBOL(name) { #name, (void **)&api.name },

struct library_symbol {
	const char *name;
	void **pointer;
};

struct error *library_load(const char *file, const char *package, const struct library_symbol *symbols, size_t count)
	MUST_CHECK;
