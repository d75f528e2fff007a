/* Every call, nested, in order of time. */
#pragma once

#include "views/view.h"

void replay_print(const struct view *view);
