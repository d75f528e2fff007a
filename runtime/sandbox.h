/*
 * A program may forbid itself system calls that the runtime makes, and would then be killed for ours. So each filter is
 * tried on them before it is installed, and if one would not pass, the runtime stops in that process and says so.
 */
#pragma once

#include <stdint.h>

/* Each gets the arguments of the system call that is about to be made. */
void sandbox_before_prctl(const uintptr_t *arguments);
void sandbox_before_seccomp(const uintptr_t *arguments);
