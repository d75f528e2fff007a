/* Carries out the recorder's plans. No thread is running the module's code meanwhile. */
#pragma once

#include "modules.h"

/* A place in a chain of blocks. */
struct plan_reader {
	uint32_t block, offset;
};

/* Reads one plan, whole. Returns 0, or an errno if the module stays unhooked. `module->bias` is set already. */
int install(struct module *module, struct plan_reader *reader, bool patches_code);
/* Reads what follows the last plan. */
void install_memory(struct plan_reader *reader);
/* For a module that is gone, and for one that stays but gets a new plan. */
void uninstall(struct module *module);
void install_retire(struct module *module);
