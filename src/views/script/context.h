/* The argument of each callback. It is built in `memory`, and points into the event. */
#pragma once

#include "views/script/interpreter.h"
#include "views/view.h"

struct datum context_of_beginning(struct arena *memory, bool is_recording, char *const *command);
/* Any kind of event: a call, a sample, or what uftrace_event() is told of. */
struct datum context_of_event(struct arena *memory, const struct view *view, const struct event *event);
