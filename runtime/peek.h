/* Reads the program's memory through pointers that may be bad. Nothing here can fault. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/capture.h"

/* Takes note of memory that is safe to read directly. Only the first call counts. */
void peek_trust(const struct wire_range constants[WIRE_TRUSTED_MODULES]);

/* `stack` is an address in a page of the stack that the thread is using. False unless all bytes could be read. */
bool peek(void *to, uintptr_t address, size_t size, uintptr_t stack);
/* Up to a NUL, which is not counted, or `limit` bytes. Returns -1 if memory ends first. */
long peek_string(char *to, uintptr_t address, size_t limit, uintptr_t stack);
