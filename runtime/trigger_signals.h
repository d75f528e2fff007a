/*
 * Tells the recorder of the signals that --signal names. Our handler stays in place whatever the program does: it calls
 * the program's own, if there is one, and the program sees only the action that it has set.
 */
#pragma once

#include <signal.h>

void trigger_signals_start(void);
void trigger_signals_stop(void);
/* After the program's sigaction() has succeeded. */
void trigger_signals_after_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
