/* Takes out the hooks that the recorder finds too dear, while the program's threads run. */
#pragma once

/* Cheap when nothing new is asked for. Signals are blocked. */
void unhook_as_asked(void);
/* The next call goes through all requests again, as there are new modules or a new session. */
void unhook_start_over(void);
