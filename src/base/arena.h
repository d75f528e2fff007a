/* Many small allocations that never move and are freed together. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
	struct arena_block *newest;
	size_t used;
};

/* Zeroed, and aligned to 8 bytes. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
/* A copy with a NUL after it, so that it serves for strings too. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size) __attribute__((returns_nonnull));
char *arena_string(struct arena *arena, const char *text) __attribute__((returns_nonnull));
/* Forgets every allocation, and keeps the largest block for the next ones. */
void arena_reset(struct arena *arena);
void arena_deinit(struct arena *arena);
