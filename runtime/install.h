/* Carries out the recorder's plans. No thread is running the module's code meanwhile. */
#pragma once

#include "modules.h"

/* A place in a chain of blocks. */
struct plan_reader {
	uint32_t block, offset;
};

/* Reads one plan, whole. Returns 0, or an errno if the module stays unhooked. `module->bias` is set already. */
int install(struct module *module, struct plan_reader *reader);
/* Reads what follows the last plan. */
void install_memory(struct plan_reader *reader);
void uninstall(struct module *module);
