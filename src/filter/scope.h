/* What a call hands down to the calls that it makes. Traced calls and sampled stacks go by this one rule. */
#pragma once

#include "filter/filter.h"

struct scope_state {
	uint64_t time; /* the threshold of -t */
	uint32_t depth_left; /* of -D */
	uint32_t stack_left; /* of --max-stack, which nothing renews */
	uint32_t size; /* the threshold of -Z */
	bool is_inside; /* of a -F, or there is none */
	bool is_blocked; /* by a -N, or by --max-stack */
	bool is_shown; /* this call itself, as far as is known at its entry */
};

/* Outside every call. */
static inline struct scope_state scope_outermost(const struct filter *filter)
{
	return (struct scope_state){ filter->time, filter->depth, filter->max_stack, filter->size,
				     .is_inside = !(filter->actions & ACTION_FILTER) };
}

/* Triggers act only here. */
static inline bool scope_is_active(const struct scope_state *scope)
{
	return scope->is_inside && !scope->is_blocked;
}

/* Turns the caller's scope into that of a call. A hidden call takes up no depth. */
static inline void scope_descend(struct scope_state *scope, const struct filter *filter, const struct effect *effect,
				 uint32_t function_size)
{
	unsigned actions = effect->actions;

	scope->is_blocked |= (actions & ACTION_NOTRACE) || !scope->stack_left;
	if (actions & ACTION_FILTER) {
		scope->is_inside = true;
		scope->depth_left = filter->depth;
	}
	if (UNLIKELY(actions & (ACTION_DEPTH | ACTION_TIME | ACTION_SIZE)) && scope_is_active(scope)) {
		scope->depth_left = actions & ACTION_DEPTH ? effect->depth : scope->depth_left;
		scope->time = actions & ACTION_TIME ? effect->time : scope->time;
		scope->size = actions & ACTION_SIZE ? effect->size : scope->size;
	}
	scope->is_shown = scope_is_active(scope) && scope->depth_left && !(actions & ACTION_HIDE) &&
			  function_size >= scope->size;
	scope->depth_left -= scope->is_shown;
	scope->stack_left -= scope->is_shown;
}
