/* Notes the cause of a fatal signal that the program has left at its default, which is what the program still sees. */
#pragma once

#include <signal.h>

void crash_start(void);
void crash_stop(void);

int crash_sigaction(int signal, const struct sigaction *action, struct sigaction *old,
		    int (*original)(int, const struct sigaction *, struct sigaction *));
