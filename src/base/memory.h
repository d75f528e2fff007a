/* Heap memory. Running out of it ends the process with a message, so no caller checks for NULL. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* Calls `function` with the variable's address when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(memory_free_indirect)

/* Room for `count` items, zeroed. */
void *memory_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

#define NEW(type) ((type *)memory_allocate(1, sizeof(type)))

static inline void memory_free_indirect(void *variable)
{
	free(*(void **)variable);
}
