/*
 * What the runtime has in place of a C library. It calls none, because the program may have replaced any function in
 * it, may be in the middle of one, and owns errno. A system call returns a negative error number.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "machine.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define SYSCALL_WITH(number, a, b, c, d, e, f, ...) \
	machine_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) SYSCALL_WITH(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool syscall_failed(long result)
{
	return result < 0 && result > -4096;
}

/* The part of `text` after `prefix`, or NULL if it starts otherwise. */
const char *text_after(const char *text, const char *prefix);

/* Zeroed memory at `wanted`, or with 0 anywhere; NULL if that cannot be. */
void *pages_map(uintptr_t wanted, size_t size);
void pages_unmap(void *pages, size_t size);

static inline uintptr_t page_floor(uintptr_t address)
{
	return address & -(uintptr_t)MACHINE_PAGE_SIZE;
}

static inline uintptr_t page_ceiling(uintptr_t address)
{
	return page_floor(address + MACHINE_PAGE_SIZE - 1);
}

/* Between these two, no handler runs on this thread. */
struct signal_state {
	uint64_t mask;
	bool was_stepping;
};
struct signal_state signals_block(void);
void signals_restore(struct signal_state state);
