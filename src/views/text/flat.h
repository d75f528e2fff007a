/* `replay --flat`: a numbered line an event, with no nesting. */
#pragma once

#include "views/view.h"

void flat_print(const struct view *view, bool shows_outside_events);
