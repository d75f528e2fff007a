#include "analysis/tree_grower.h"

void tree_groups_init(struct tree_groups *groups, struct labels *labels)
{
	groups_init(&groups->functions, GROUP_BY_FUNCTION, labels);
	groups_init(&groups->programs, GROUP_BY_PROGRAM, labels);
}

void tree_groups_deinit(struct tree_groups *groups)
{
	groups_deinit(&groups->functions);
	groups_deinit(&groups->programs);
}

void tree_groups_name(struct tree_groups *groups, struct call_node *node)
{
	if (node->kind == NODE_FUNCTION || node->kind == NODE_SAMPLED)
		node->subject = groups_member(&groups->functions, node->subject).function;
	else if (node->kind == NODE_PROGRAM)
		node->subject = groups_member(&groups->programs, node->subject).task;
}

void tree_grower_init(struct tree_grower *grower, struct tree_groups *groups, const struct measure *measure)
{
	*grower = (struct tree_grower){ .groups = groups };
	call_tree_init(&grower->tree, measure);
}

void tree_grower_deinit(struct tree_grower *grower)
{
	call_tree_deinit(&grower->tree);
	group_cache_deinit(&grower->functions);
	group_cache_deinit(&grower->programs);
	array_for_each(durations, &grower->durations)
		array_deinit(&durations->bars);
	array_deinit(&grower->durations);
}

static uint32_t root_for(struct tree_grower *grower, uint32_t task)
{
	return call_tree_child(&grower->tree, 0, NODE_PROGRAM,
			       group_of(&grower->groups->programs, &grower->programs, task));
}

static inline uint32_t callee_of(struct tree_grower *grower, uint32_t caller, uint32_t function)
{
	return call_tree_child(&grower->tree, caller, NODE_FUNCTION,
			       group_of(&grower->groups->functions, &grower->functions, function));
}

static void add_sample(struct tree_grower *grower, const struct event *event, uint64_t weight)
{
	const struct sample_payload *sample = sample_of(event);
	uint32_t at = root_for(grower, event->task);

	for (uint32_t i = sample->count; i--;)
		at = callee_of(grower, at, sample->frames[i].function);
	if (!sample->count)
		at = callee_of(grower, at, event->function);

	struct call_node *node = &grower->tree.nodes.items[at];
	node->first_time = MIN(node->first_time, event->time);
	node->own_count++;
	node->self += weight;
}

static inline void add_duration(struct tree_grower *grower, uint32_t row, uint64_t duration)
{
	if (!grower->keeps_durations)
		return;
	array_extend(&grower->durations, (size_t)row + 1);
	durations_add(&grower->durations.items[row], duration);
}

/* The time up to the switch has just been added to the caller, if there is one, and is moved from there. */
static void add_absence(struct tree_grower *grower, uint32_t caller, const struct event *event)
{
	struct call_tree *tree = &grower->tree;
	uint64_t duration = caller ? MIN(event->value, tree->nodes.items[caller].self) : event->value;

	tree->nodes.items[caller].self -= duration;
	if (!caller && !tree->measure.goes_outside_calls)
		return;
	add_duration(grower, tree_row(NODE_ABSENCE, absence_of(event)), duration);
	call_tree_add(tree, caller ?: root_for(grower, event->task),
		      &(struct call_node){ absence_of(event), NODE_ABSENCE, .first_time = event->time - duration,
					   .own_count = 1, .self = duration });
}

/* One that was taken in the traced function itself says nothing that its self time does not. */
static void add_inner_sample(struct tree_grower *grower, uint32_t call, const struct event *event)
{
	const struct sample_payload *sample = sample_of(event);

	if (!sample->is_among_calls || sample->count == sample->traced)
		return;

	uint32_t at = call ?: root_for(grower, event->task);
	for (uint32_t i = sample->count - sample->traced; i--;)
		at = call_tree_add(&grower->tree, at,
				   &(struct call_node){ group_of(&grower->groups->functions, &grower->functions,
								 sample->frames[i].function),
							NODE_SAMPLED, .first_time = event->time });
	grower->tree.nodes.items[at].own_count++;
	grower->tree.nodes.items[at].self += event->value;
}

static void add_calls(struct tree_grower *grower, const struct event *events, size_t count)
{
	struct call_tree *tree = &grower->tree;
	uint32_t current = grower->current;
	uint64_t time = grower->time;

	for (const struct event *event = events; event < events + count; event++) {
		struct call_node *node = &tree->nodes.items[current];

		node->self += event->time - time;
		time = event->time;
		if (event->kind == EVENT_ENTER) {
			current = callee_of(grower, current ?: root_for(grower, event->task), event->function);
			node = &tree->nodes.items[current];
			node->first_time = MIN(node->first_time, time);
			node->own_count += !(event->flags & EVENT_PARTIAL);
		} else if (event->kind == EVENT_EXIT) {
			if (!(event->flags & EVENT_PARTIAL))
				add_duration(grower, tree_row(NODE_FUNCTION, node->subject), event->value);
			current = tree->nodes.items[node->parent].kind == NODE_PROGRAM ? 0 : node->parent;
		} else if (event->kind == EVENT_SWITCH && event->flags & SWITCH_BACK) {
			add_absence(grower, current, event);
		} else if (event->kind == EVENT_SAMPLE && tree->measure.shows_samples) {
			add_inner_sample(grower, current, event);
		} else {
			losses_note(&tree->losses, event);
		}
	}
	grower->current = current;
	grower->time = time;
}

static void add_samples(struct tree_grower *grower, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		uint64_t weight = measure_weight(&grower->tree.measure, event);

		if (weight)
			add_sample(grower, event, weight);
		losses_note(&grower->tree.losses, event);
	}
}

void tree_grower_add(struct tree_grower *grower, const struct event *events, size_t count)
{
	(grower->tree.measure.of_samples ? add_samples : add_calls)(grower, events, count);
}
