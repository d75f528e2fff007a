/* The Trace Event Format, which Perfetto and chrome://tracing open. */
#pragma once

#include "views/view.h"

void chrome_print(const struct view *view, bool shows_outside_events);
