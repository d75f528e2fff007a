#include "analysis/breakdown.h"

#include "analysis/excerpt.h"

struct walk {
	struct breakdown *breakdown;
	uint32_t current; /* the node of the innermost open call, or 0 */
	uint32_t charged; /* the node that was last given time */
	uint64_t time;
};

void breakdown_init(struct breakdown *breakdown)
{
	*breakdown = (struct breakdown){ 0 };
	call_tree_init(&breakdown->tree, &(struct measure){ 0 });
}

void breakdown_deinit(struct breakdown *breakdown)
{
	call_tree_deinit(&breakdown->tree);
}

/* A wait is told of when it is over, and has been counted as running. */
static void note_wait(struct walk *walk, enum activity activity, uint64_t duration)
{
	struct breakdown *breakdown = walk->breakdown;
	struct call_node *node = &breakdown->tree.nodes.items[walk->charged];

	duration = MIN(duration, node->self);
	node->self -= duration;
	breakdown->times[ACTIVITY_RUNNING] -= duration;
	breakdown->times[activity] += duration;
	if (duration)
		call_tree_add(&breakdown->tree, walk->charged,
			      &(struct call_node){ activity, NODE_ABSENCE, .self = duration });
}

static void take(struct walk *walk, const struct event *event)
{
	struct call_tree *tree = &walk->breakdown->tree;

	if (walk->current && event->time > walk->time) {
		tree->nodes.items[walk->charged = walk->current].self += event->time - walk->time;
		walk->breakdown->times[ACTIVITY_RUNNING] += event->time - walk->time;
	}
	walk->time = event->time;
	if (event->kind == EVENT_ENTER) {
		walk->current = call_tree_child(tree, walk->current, NODE_FUNCTION, event->function);
		tree->nodes.items[walk->current].own_count++;
	} else if (event->kind == EVENT_EXIT) {
		walk->current = tree->nodes.items[walk->current].parent;
	} else if (event->kind == EVENT_SWITCH && event->flags & SWITCH_BACK) {
		note_wait(walk, event->flags & SWITCH_PREEMPTED ? ACTIVITY_PREEMPTED : ACTIVITY_SLEEPING, event->value);
	} else if (event->kind == EVENT_STALL) {
		note_wait(walk, ACTIVITY_STALLED, event->value);
	}
}

void breakdown_add(struct breakdown *breakdown, struct source *source, const struct call_place *call)
{
	struct walk walk = { .breakdown = breakdown };
	struct event events[EVENT_BATCH];
	struct excerpt excerpt;

	excerpt_init(&excerpt, source, call);

	struct reader *reader = reader_create(&excerpt.source);
	reader_start(reader, &excerpt.segment);
	for (size_t count; (count = reader_read(reader, events, EVENT_BATCH));)
		for (size_t i = 0; i < count; i++)
			take(&walk, &events[i]);
	reader_destroy(reader);
	breakdown->calls++;
}

struct comparison {
	excess_list excesses; /* ACTIVITIES in a row for each function */
	struct map places; /* 1 + that of the first of them, by function */
};

static struct excess *excesses_of(struct comparison *comparison, uint32_t function)
{
	if (!map_get(&comparison->places, function)) {
		map_put(&comparison->places, function, comparison->excesses.count + 1);
		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			array_push(&comparison->excesses, (struct excess){ .activity = activity });
	}
	return &comparison->excesses.items[map_get(&comparison->places, function) - 1];
}

static void add_side(struct comparison *comparison, const struct breakdown *side, bool is_typical)
{
	const struct call_node *nodes = side->tree.nodes.items;

	for (uint32_t at = 1; at < side->tree.nodes.count; at++) {
		bool is_wait = nodes[at].kind == NODE_ABSENCE;
		uint32_t owner = is_wait ? nodes[at].parent : at;
		struct excess *all = excesses_of(comparison, nodes[owner].subject);
		struct excess *excess = &all[is_wait ? nodes[at].subject : ACTIVITY_RUNNING];

		if (is_typical) {
			excess->typical_time += (double)nodes[at].self / (double)side->calls;
			excess->typical_calls += (double)nodes[at].own_count / (double)side->calls;
			continue;
		}
		excess->time += nodes[at].self;
		excess->calls += nodes[at].own_count;
		if (nodes[at].self > excess->longest) {
			excess->longest = nodes[at].self;
			excess->node = owner;
		}
	}
}

static int compare_excesses(const void *left, const void *right)
{
	const struct excess *a = left, *b = right;

	return COMPARE(excess_time(b), excess_time(a)) ?:
		       COMPARE(a->node, b->node)       ?:
							 COMPARE(a->activity, b->activity);
}

excess_list breakdown_compare(const struct breakdown *slow, const struct breakdown *typical)
{
	struct comparison comparison = { 0 };
	excess_list *excesses = &comparison.excesses;

	add_side(&comparison, slow, false);
	add_side(&comparison, typical, true);
	map_deinit(&comparison.places);
	array_sort(excesses, compare_excesses);
	while (excesses->count && excess_time(array_last(excesses)) < 1)
		excesses->count--;
	return *excesses;
}
