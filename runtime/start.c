/* The runtime is linked with `-z initfirst`, so this runs before any constructor, preinit_array included. */
#include <link.h>

#include "crash.h"
#include "exec.h"
#include "log.h"
#include "modules.h"
#include "session.h"
#include "trigger_signals.h"

static uintptr_t find_vdso(char **environment)
{
	while (*environment)
		environment++;
	for (const ElfW(auxv_t) *entry = (const void *)(environment + 1); entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_SYSINFO_EHDR)
			return entry->a_un.a_val;
	return 0;
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment)
{
	char ticket[TICKET_SIZE];

	(void)count;
	if (!exec_take_ticket(environment, ticket) || !session_join(ticket, find_vdso(environment)) ||
	    !log_start((uintptr_t)arguments, true))
		return;
	modules_update();
	modules_hide_runtime_from_sanitizer();
	crash_start();
	trigger_signals_start();
}
