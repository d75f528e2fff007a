/* Follows the steps of wire/capture.h. The hooks call these, from any thread at any time. */
#pragma once

#include "registers.h"
#include "wire/capture.h"

/* At a call, a landing or a probe. Returns the stub to go on in, or 0 for the thunk's own code. */
uintptr_t capture_run(const struct machine_registers *registers, const struct wire_capture *capture);
/* `stub` is any address in the stub that the call has returned to. */
void capture_return(const struct machine_registers *registers, uintptr_t stub);
