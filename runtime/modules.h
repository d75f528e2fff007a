/* The modules of this process. Only a thread that holds the loader's lock changes them; any thread may look. */
#pragma once

#include <stdbool.h>

#include "wire/plan.h"

struct module {
	_Atomic uintptr_t size; /* of the image at `low`; 0 while the rest is not valid */
	uintptr_t low, bias;
	char *area;
	struct wire_plan plan;
};

static inline uint32_t module_distance(const struct module *module)
{
	return (uint32_t)((uintptr_t)module->area - module->bias);
}

static inline const struct wire_patch *module_patches(const struct module *module)
{
	return (const void *)(module->area + module->plan.patch_offset);
}

/* The one after `module`, which is NULL for the first; or NULL. */
const struct module *modules_next(const struct module *module);

/* On attaching: gets new plans for all modules, and leaves their patches to the recorder. */
void modules_prepare_all(void);
/* Meanwhile nothing can be said of any address. */
bool modules_are_being_prepared(void);

/* Hooks the modules that were loaded since the last call, and forgets those that are gone. */
void modules_update(void);

/* Whether `address` is in a module, and there in code that a C compiler's rules hold for. */
bool modules_hold_plain_code_at(uintptr_t address);
/* What the code at `address` stands for, if it is in a thunk or an island; or NULL. `module` gets the owner. */
const struct wire_origin *modules_find_origin(uintptr_t address, const struct module **module);

/* gcc's AddressSanitizer refuses to start unless it is the first library, not counting those named "linux-...". */
void modules_hide_runtime_from_sanitizer(void);
