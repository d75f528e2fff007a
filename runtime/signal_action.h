/* A signal's action as the kernel takes it, for the handlers that the runtime keeps out of the program's sight. */
#pragma once

#include <signal.h>

#include "freestanding.h"

enum { HAS_RESTORER = 0x04000000 };

struct kernel_action {
	void (*handler)(int, siginfo_t *, void *); /* NULL is the default */
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static inline bool has_handler(const struct kernel_action *action)
{
	return (uintptr_t)action->handler > (uintptr_t)SIG_IGN;
}

static inline long set_action(int signal, const struct kernel_action *action, struct kernel_action *old)
{
	return SYSCALL(SYS_rt_sigaction, signal, action, old, sizeof(uint64_t));
}

/* Puts the hidden action back, unless the program has since replaced ours. */
static inline void uncover(int signal, void (*ours)(int, siginfo_t *, void *), const struct kernel_action *hidden)
{
	struct kernel_action current = { 0 };

	if (set_action(signal, NULL, &current) == 0 && current.handler == ours)
		set_action(signal, hidden, NULL);
}

/* Makes sigaction() report the action that ours hides. */
static inline void show_hidden_action(struct sigaction *old, const struct kernel_action *hidden)
{
	old->sa_sigaction = hidden->handler;
	old->sa_flags = (int)hidden->flags;
	old->sa_restorer = hidden->restorer;
	memcpy(&old->sa_mask, &hidden->mask, sizeof(hidden->mask));
}
