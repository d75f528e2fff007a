/* Every event as a JSON object on a line of its own. */
#pragma once

#include "views/view.h"

void jsonl_print(const struct view *view);
