/*
 * Return stubs: one for each distinct return address, shared by all threads and never freed. The hook finds them in a
 * hash table. Nothing here takes a lock: a race can at worst make two stubs for one address, and both are right.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The stub for `return_address`, or 0 if returns to it cannot be watched. */
uintptr_t stub_create(uintptr_t return_address);

bool stub_is_at(uintptr_t address);
