/* Every event as it is stored, a thread at a time: what `dump` writes by default. */
#pragma once

#include "views/view.h"

void raw_print(const struct view *view);
