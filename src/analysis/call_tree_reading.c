/* Each worker grows a tree from the segments that it takes, and the trees are then laid over one another. */
#include "analysis/tree_grower.h"
#include "base/parallel.h"

struct worker {
	struct reader *reader;
	struct tree_grower grower;
	char apart[64]; /* from the next worker's cache lines */
};

struct job {
	struct source *source;
	struct progress *progress;
	struct worker *workers;
	atomic_size_t segments_done;
};

static void add_segment(void *context, unsigned number, size_t index)
{
	struct job *job = context;
	struct worker *worker = &job->workers[number];
	struct event events[EVENT_BATCH];

	worker->reader = worker->reader ?: reader_create(job->source);
	worker->reader->needs_no_values = true;
	reader_start(worker->reader, &job->source->segments.items[index]);
	for (size_t count; (count = reader_read(worker->reader, events, EVENT_BATCH));)
		tree_grower_add(&worker->grower, events, count);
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
	struct job job = { source, progress, .workers = workers };
	struct tree_groups groups;

	tree_groups_init(&groups, labels);
	for (unsigned i = 0; i < parallel_workers(); i++)
		tree_grower_init(&workers[i].grower, &groups, measure);
	parallel_for(source->segments.count, add_segment, &job);

	*tree = workers->grower.tree;
	workers->grower.tree = (struct call_tree){ 0 };
	for (struct worker *worker = workers; worker < workers + parallel_workers(); worker++) {
		merge(tree, &worker->grower.tree);
		tree_grower_deinit(&worker->grower);
		reader_destroy(worker->reader);
	}
	tree->nodes.items[0].self = 0;
	for (size_t i = 1; i < tree->nodes.count; i++)
		tree_groups_name(&groups, &tree->nodes.items[i]);
	tree_groups_deinit(&groups);
	losses_complete(&tree->losses, source);
	call_tree_finish(tree);
}
