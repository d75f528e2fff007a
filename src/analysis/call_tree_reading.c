/* Each worker grows a tree from the segments that it takes, and the trees are then laid over one another. */
#include "analysis/call_tree.h"
#include "base/parallel.h"

/* Until the trees are merged, the subjects of functions and programs are their groups. */
struct worker {
	struct reader *reader;
	struct call_tree tree;
	struct group_cache functions, programs;
	uint32_t current; /* the node of the innermost open call, or 0 */
	uint64_t time;
	char apart[64]; /* from the next worker's cache lines */
};

struct job {
	struct source *source;
	const struct measure *measure;
	struct progress *progress;
	struct worker *workers;
	struct groups functions, programs;
	atomic_size_t segments_done;
};

static uint32_t root_for(struct job *job, struct worker *worker, uint32_t task)
{
	return call_tree_child(&worker->tree, 0, NODE_PROGRAM, group_of(&job->programs, &worker->programs, task));
}

static inline uint32_t callee_of(struct job *job, struct worker *worker, uint32_t caller, uint32_t function)
{
	return call_tree_child(&worker->tree, caller, NODE_FUNCTION,
			       group_of(&job->functions, &worker->functions, function));
}

static void add_sample(struct job *job, struct worker *worker, const struct event *event, uint64_t weight)
{
	const struct sample_payload *sample = sample_of(event);
	uint32_t at = root_for(job, worker, event->task);

	for (uint32_t i = sample->count; i--;)
		at = callee_of(job, worker, at, sample->frames[i].function);
	if (!sample->count)
		at = callee_of(job, worker, at, event->function);

	struct call_node *node = &worker->tree.nodes.items[at];
	node->first_time = MIN(node->first_time, event->time);
	node->own_count++;
	node->self += weight;
}

/* The time up to the switch has just been added to the caller, if there is one, and is moved from there. */
static void add_absence(struct job *job, struct worker *worker, uint32_t caller, const struct event *event)
{
	struct call_tree *tree = &worker->tree;
	uint64_t duration = caller ? MIN(event->value, tree->nodes.items[caller].self) : event->value;

	tree->nodes.items[caller].self -= duration;
	if (caller || job->measure->goes_outside_calls)
		call_tree_add(tree, caller ?: root_for(job, worker, event->task),
			      &(struct call_node){ absence_of(event), NODE_ABSENCE,
						   .first_time = event->time - duration, .own_count = 1,
						   .self = duration });
}

/* One that was taken in the traced function itself says nothing that its self time does not. */
static void add_inner_sample(struct job *job, struct worker *worker, uint32_t call, const struct event *event)
{
	const struct sample_payload *sample = sample_of(event);

	if (!sample->is_among_calls || sample->count == sample->traced)
		return;

	uint32_t at = call ?: root_for(job, worker, event->task);
	for (uint32_t i = sample->count - sample->traced; i--;)
		at = call_tree_add(&worker->tree, at,
				   &(struct call_node){
					   group_of(&job->functions, &worker->functions, sample->frames[i].function),
					   NODE_SAMPLED, .first_time = event->time });
	worker->tree.nodes.items[at].own_count++;
	worker->tree.nodes.items[at].self += event->value;
}

static void add_calls(struct job *job, struct worker *worker, const struct event *events, size_t count)
{
	struct call_tree *tree = &worker->tree;
	uint32_t current = worker->current;
	uint64_t time = worker->time;

	for (const struct event *event = events; event < events + count; event++) {
		struct call_node *node = &tree->nodes.items[current];

		node->self += event->time - time;
		time = event->time;
		if (event->kind == EVENT_ENTER) {
			current = callee_of(job, worker, current ?: root_for(job, worker, event->task),
					    event->function);
			node = &tree->nodes.items[current];
			node->first_time = MIN(node->first_time, time);
			node->own_count += !(event->flags & EVENT_PARTIAL);
		} else if (event->kind == EVENT_EXIT) {
			current = tree->nodes.items[node->parent].kind == NODE_PROGRAM ? 0 : node->parent;
		} else if (event->kind == EVENT_SWITCH && event->flags & SWITCH_BACK) {
			add_absence(job, worker, current, event);
		} else if (event->kind == EVENT_SAMPLE && job->measure->shows_samples) {
			add_inner_sample(job, worker, current, event);
		} else {
			losses_note(&tree->losses, event);
		}
	}
	worker->current = current;
	worker->time = time;
}

static void add_samples(struct job *job, struct worker *worker, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		uint64_t weight = measure_weight(job->measure, event);

		if (weight)
			add_sample(job, worker, event, weight);
		losses_note(&worker->tree.losses, event);
	}
}

static void add_segment(void *context, unsigned number, size_t index)
{
	struct job *job = context;
	struct worker *worker = &job->workers[number];
	struct event events[EVENT_BATCH];

	if (!worker->reader) {
		worker->reader = reader_create(job->source);
		worker->reader->needs_no_values = true;
		call_tree_init(&worker->tree, job->measure);
	}
	reader_start(worker->reader, &job->source->segments.items[index]);
	for (size_t count; (count = reader_read(worker->reader, events, EVENT_BATCH));)
		(job->measure->of_samples ? add_samples : add_calls)(job, worker, events, count);
	progress_report(job->progress, ++job->segments_done, job->source->segments.count);
}

static void merge(struct call_tree *tree, const struct call_tree *part)
{
	AUTO_FREE uint32_t *merged = memory_allocate(part->nodes.count, sizeof(*merged));

	for (size_t i = 1; i < part->nodes.count; i++)
		merged[i] = call_tree_add(tree, merged[part->nodes.items[i].parent], &part->nodes.items[i]);
	losses_add(&tree->losses, part->losses);
}

void call_tree_read(struct call_tree *tree, struct source *source, const struct measure *measure, struct labels *labels,
		    struct progress *progress)
{
	AUTO_FREE struct worker *workers = memory_allocate(parallel_workers(), sizeof(*workers));
	struct job job = { source, measure, progress, .workers = workers };

	groups_init(&job.functions, GROUP_BY_FUNCTION, labels);
	groups_init(&job.programs, GROUP_BY_PROGRAM, labels);
	parallel_for(source->segments.count, add_segment, &job);

	if (!workers->reader)
		call_tree_init(&workers->tree, measure);
	*tree = workers->tree;
	for (struct worker *worker = workers; worker < workers + parallel_workers(); worker++) {
		if (worker->reader && worker != workers) {
			merge(tree, &worker->tree);
			call_tree_deinit(&worker->tree);
		}
		reader_destroy(worker->reader);
		group_cache_deinit(&worker->functions);
		group_cache_deinit(&worker->programs);
	}
	/* It has taken the time in which no call was open. */
	tree->nodes.items[0].self = 0;
	for (struct call_node *node = tree->nodes.items + 1; node <= array_last(&tree->nodes); node++) {
		if (node->kind == NODE_FUNCTION || node->kind == NODE_SAMPLED)
			node->subject = job.functions.members.items[node->subject].function;
		else if (node->kind == NODE_PROGRAM)
			node->subject = job.programs.members.items[node->subject].task;
	}
	groups_deinit(&job.functions);
	groups_deinit(&job.programs);
	losses_complete(&tree->losses, source);
	call_tree_finish(tree);
}
