/* The calls of the program that the runtime or the recorder must know about. */
#pragma once

#include <signal.h>

#include "machine.h"
#include "wire/plan.h"

/* Runs just before the function does. `slot` holds its return address. */
void observe(enum wire_observation what, const uintptr_t *slot, const struct machine_arguments *arguments);

int observe_sigaltstack(const stack_t *stack, stack_t *old, int (*original)(const stack_t *, stack_t *));
