/* How the recorder calls the runtime in a process that it attaches to: through its file's entry point. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a handled signal would have done to the system call that the borrowed thread was in. */
enum wire_restart {
	RESTART_ALWAYS, /* nothing; or it was in none */
	RESTART_IF_ASKED, /* ended it, unless the handler has SA_RESTART */
	RESTART_NEVER,
};

struct wire_visit {
	const char *ticket; /* of the session to join, or "" to leave the last one */
	uint64_t signal_mask; /* the thread's own. Every signal is blocked during the visit. */
	uint64_t restart;
};

/* Returns whether the thread's system call must now fail with EINTR, for a signal that came meanwhile. */
typedef bool wire_entry(const struct wire_visit *visit);
