/* The list that ends `replay`: the calls that were still open when their thread or the recording ended. */
#pragma once

#include "views/view.h"

struct open_call {
	uint32_t task, function, depth;
};

/* A thread's calls come together, innermost first. */
typedef ARRAY(struct open_call) open_calls;

/* Prints nothing if there are none. */
void remaining_print(const struct view *view, const open_calls *calls);
