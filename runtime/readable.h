/*
 * Memory that can be read without the kernel's help, because the runtime would see it go: the first stack, the
 * variables of the first modules, and what libc opens for heaps and for stacks. The program's own mappings are never
 * counted in, as it may take those away by means that are not seen, such as cutting a file short.
 *
 * Every function of libc that takes memory away comes here first. A copy that is under way in another thread is
 * broken off before the memory goes (copiers.h).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/capture.h"

/* For readable_start(), which only has an effect after this, and only once. */
void readable_prepare(struct wire_range first_stack);
void readable_start(const struct wire_range variables[WIRE_TRUSTED_MODULES]);
/* For good. It comes before libc's hooks go, or membarrier() is forbidden. Returns whether it had started. */
bool readable_stop(void);

/* False if the bytes are not known to be readable. */
bool readable_copy(void *to, uintptr_t address, size_t size);

void readable_before_syscall(int number, const uintptr_t *arguments);
int readable_brk(uintptr_t end, int (*original)(uintptr_t));
int readable_mprotect(uintptr_t address, size_t size, int protection, int (*original)(uintptr_t, size_t, int));
