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

/* Hooks the modules that were loaded since the last call, and forgets those that are gone. */
void modules_update(void);

/* Whether `address` is in a module, and there in code that a C compiler's rules hold for. */
bool modules_hold_plain_code_at(uintptr_t address);
/* What the code at `address` stands for, if it is in a thunk or an island; or NULL. `module` gets the owner. */
const struct wire_origin *modules_find_origin(uintptr_t address, const struct module **module);

/* gcc's AddressSanitizer refuses to start unless it is the first library, not counting those named "linux-...". */
void modules_hide_runtime_from_sanitizer(void);
