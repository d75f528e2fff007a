/*
 * Copies that another thread can bring to an end before it takes their memory away.
 *
 * A copy checks its range inside a restartable sequence, and membarrier() breaks that off. This is not enough for one
 * that has met a page which is not resident: its fault is already in the kernel, and becomes a SIGSEGV if the page goes
 * before it is served. So each copy is listed while it lasts, and those still in their sequence are waited for.
 */
#pragma once

#include <stddef.h>

#include "machine.h"

/* False if the kernel lacks what this needs. */
bool copiers_start(void);

/* False if the bytes do not lie in the range, or if the copy could not be made just now. */
bool copiers_copy(void *to, uintptr_t address, size_t size, const struct machine_range *range);

/* Once it returns, no thread reads by a range's earlier bounds. */
void copiers_break_off(void);
