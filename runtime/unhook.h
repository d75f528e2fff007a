/* Takes out the hooks that the recorder finds too dear, while the program's threads run. */
#pragma once

#include <stdbool.h>

/* Cheap when nothing new is asked for. Signals are blocked. */
void unhook_as_asked(void);
/* While the loader changes modules, none is looked at. Only the thread that has the loader's lock calls this. */
void unhook_hold_off(bool holds);
/* The next call goes through all requests again, as there are new modules or a new session. */
void unhook_start_over(void);
