/* The flame graphs of a stretch. */
#include <inttypes.h>

#include "base/parallel.h"
#include "base/text.h"
#include "views/web/viewer.h"

/* A frame is left out if it is no wider than one part in FLAME_PARTS, or deeper than FLAME_DEPTH. */
enum { FLAME_PARTS = 20000, FLAME_DEPTH = 512 };

/* As for samples, so that the heaviest come first. */
static const struct measure by_weight = { .of_samples = true };

struct gatherer {
	struct call_tree tree;
	node_list scratch;
	char apart[64]; /* from the next worker's cache lines */
};

static void gather(void *context, unsigned worker, size_t index, const struct digest *digest)
{
	struct gatherer *gatherer = (struct gatherer *)context + worker;

	(void)index;
	digest_add_stacks(digest, &gatherer->tree, &gatherer->scratch);
}

/* It is not finished. Returns its weight. */
static uint64_t gather_tree(const struct viewer *viewer, const struct question *question, struct call_tree *tree)
{
	AUTO_FREE struct gatherer *gatherers = memory_allocate(parallel_workers(), sizeof(*gatherers));
	struct window window;
	struct source *source = window_init(&window, viewer->view->source, question->stretch);
	uint64_t whole = 0;

	for (unsigned i = 0; i < parallel_workers(); i++)
		call_tree_init(&gatherers[i].tree, &by_weight);
	ledger_visit(viewer->ledger, &window, source, DIGEST_STACKS, gather, gatherers);
	*tree = (struct call_tree){ 0 };
	for (unsigned i = 0; i < parallel_workers(); i++) {
		call_tree_absorb(tree, &gatherers[i].tree);
		array_deinit(&gatherers[i].scratch);
	}
	map_deinit(&tree->by_place);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		tree_groups_name(&viewer->ledger->groups, &tree->nodes.items[i]);
		whole += tree->nodes.items[i].self;
	}
	losses_complete(&tree->losses, source);
	window_deinit(&window);
	return whole;
}

/* Parents come before their children. */
static void append_frames(const struct viewer *viewer, const struct call_tree *tree, struct buffer *out)
{
	const struct call_node *nodes = tree->nodes.items;
	AUTO_FREE char *losses = losses_text(&tree->losses);

	buffer_printf(out, "{\"total\":%" PRIu64 ",\"losses\":", nodes->total);
	text_append_json(out, losses ?: "");
	buffer_text(out, ",\"frames\":[");
	for (uint32_t at = nodes->first_child, depth = 0; at;) {
		const struct call_node *node = &nodes[at];

		if (node->total <= nodes->total / FLAME_PARTS || depth >= FLAME_DEPTH) {
			at = call_tree_skip(tree, 0, at, &depth);
			continue;
		}
		json_separate(out);
		buffer_printf(out, "{\"depth\":%" PRIu32 ",\"total\":%" PRIu64 ",\"self\":%" PRIu64 ",", depth,
			      node->total, node->self);
		viewer_append_subject(viewer, node, out);
		buffer_text(out, "}");
		at = call_tree_next(tree, 0, at, &depth);
	}
	buffer_text(out, "]}");
}

void answer_flame(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct call_tree tree;

	gather_tree(viewer, question, &tree);
	call_tree_finish(&tree);
	append_frames(viewer, &tree, out);
	call_tree_deinit(&tree);
}

/* A stack's self time on its way from the leaf to the root. */
struct climber {
	uint32_t at, end; /* in the tree, and in the inverted one */
	uint64_t weight;
};

/* A level at a time, so that nothing grows below a frame too narrow to show. All of it would be many times the tree. */
static void invert(struct call_tree *inverted, const struct call_tree *tree, uint64_t narrowest)
{
	const struct call_node *nodes = tree->nodes.items;
	ARRAY(struct climber) climbers = { 0 };
	ARRAY(uint64_t) totals = { 0 };

	for (uint32_t leaf = 1; leaf < tree->nodes.count; leaf++)
		if (nodes[leaf].self)
			array_push(&climbers, (struct climber){ leaf, 0, nodes[leaf].self });
	for (uint32_t depth = 1; climbers.count; depth++) {
		size_t kept = 0;

		array_for_each(climber, &climbers) {
			const struct call_node *node = &nodes[climber->at];

			climber->end = call_tree_child(inverted, climber->end, node->kind, node->subject);
			climber->at = node->parent;
			array_extend(&totals, inverted->nodes.count);
			totals.items[climber->end] += climber->weight;
		}
		array_for_each(climber, &climbers) {
			if (climber->at && depth < FLAME_DEPTH && totals.items[climber->end] > narrowest)
				climbers.items[kept++] = *climber;
			else
				inverted->nodes.items[climber->end].self += climber->weight;
		}
		climbers.count = kept;
	}
	array_deinit(&climbers);
	array_deinit(&totals);
}

void answer_inverted(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct call_tree tree, inverted;
	uint64_t whole = gather_tree(viewer, question, &tree);

	call_tree_init(&inverted, &by_weight);
	inverted.losses = tree.losses;
	invert(&inverted, &tree, whole / FLAME_PARTS);
	call_tree_deinit(&tree);
	call_tree_finish(&inverted);
	append_frames(viewer, &inverted, out);
	call_tree_deinit(&inverted);
}
