/* What is looked at when a call begins or ends, beside the call's own values. `wants` is enum wire_want. */
#pragma once

#include <stddef.h>

#include "wire/capture.h"

/* Only a thread that holds the loader's lock calls these two. */
void watch_set_variables(const struct wire_watch watches[WIRE_WATCH_LIMIT]);
void watch_forget_variables(uintptr_t low, size_t size);

/* Logs the CPU and the variables, where they have changed. */
void watch_log_changes(uint32_t wants);
/* Signals are blocked. */
void watch_log_readings(uint32_t wants);
