/* What the runtime finds out about the calling thread. */
#pragma once

#include <stdbool.h>

#include "wire/log.h"

void thread_start(uintptr_t stack_top, bool on_first_thread);

/* Where a thread names the restartable sequence that it is in, as an offset from its thread pointer. */
extern long log_sequence_offset;
/* Whether the kernel restarts this thread's sequences. */
bool thread_enable_sequences(void);

uint32_t thread_cpu(void);

/* Fills in its IDs, its name and the bounds of its stack. */
void thread_describe(struct wire_thread *thread);
