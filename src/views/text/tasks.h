/* `info --task`: a line a thread, with when it began and where it came from. */
#pragma once

#include "views/view.h"

void tasks_print(const struct view *view);
