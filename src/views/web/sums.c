/* The flame graphs and the table of a stretch. */
#include <inttypes.h>

#include "analysis/profile.h"
#include "base/text.h"
#include "views/web/viewer.h"

/* A frame is left out if it is narrower than one part in FLAME_PARTS, or deeper than FLAME_DEPTH. */
enum { FLAME_PARTS = 20000, FLAME_DEPTH = 512 };

static void read_tree(const struct viewer *viewer, const struct question *question, struct call_tree *tree)
{
	struct window window;

	call_tree_read(tree, window_init(&window, viewer->view->source, question->stretch), &viewer->measure,
		       viewer->view->labels, NULL);
	window_deinit(&window);
}

static void append_subject(struct buffer *out, struct labels *labels, const struct call_node *node)
{
	if (node->kind == NODE_FUNCTION) {
		buffer_printf(out, "\"id\":%" PRIu32 ",%s", node->subject, label_of(labels, node->subject)->json);
		return;
	}
	buffer_text(out, "\"id\":0,\"module\":\"\",\"function\":");
	text_append_json(out, call_node_name(node, labels));
}

/* Parents come before their children. */
static void append_frames(const struct viewer *viewer, const struct call_tree *tree, struct buffer *out)
{
	const struct call_node *nodes = tree->nodes.items;
	AUTO_FREE char *losses = losses_text(&tree->losses);
	uint64_t whole = 0;

	for (uint32_t root = nodes->first_child; root; root = nodes[root].next_sibling)
		whole += nodes[root].total;
	buffer_printf(out, "{\"total\":%" PRIu64 ",\"losses\":", whole);
	text_append_json(out, losses ?: "");
	buffer_text(out, ",\"frames\":[");
	for (uint32_t at = nodes->first_child, depth = 0; at;) {
		const struct call_node *node = &nodes[at];

		if (node->total <= whole / FLAME_PARTS || depth >= FLAME_DEPTH) {
			at = call_tree_skip(tree, 0, at, &depth);
			continue;
		}
		json_separate(out);
		buffer_printf(out, "{\"depth\":%" PRIu32 ",\"total\":%" PRIu64 ",\"self\":%" PRIu64 ",", depth,
			      node->total, node->self);
		append_subject(out, viewer->view->labels, node);
		buffer_text(out, "}");
		at = call_tree_next(tree, 0, at, &depth);
	}
	buffer_text(out, "]}");
}

void answer_flame(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct call_tree tree;

	read_tree(viewer, question, &tree);
	append_frames(viewer, &tree, out);
	call_tree_deinit(&tree);
}

void answer_inverted(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct call_tree tree, inverted;

	read_tree(viewer, question, &tree);
	/* As for samples, so that the heaviest come first. */
	call_tree_init(&inverted, &(struct measure){ .of_samples = true });
	inverted.losses = tree.losses;

	const struct call_node *nodes = tree.nodes.items;
	for (uint32_t leaf = 1; leaf < tree.nodes.count; leaf++) {
		uint32_t end = 0;

		if (!nodes[leaf].self)
			continue;
		for (uint32_t at = leaf, depth = 0; at && depth < FLAME_DEPTH; at = nodes[at].parent, depth++)
			end = call_tree_child(&inverted, end, nodes[at].kind, nodes[at].subject);
		inverted.nodes.items[end].self += nodes[leaf].self;
	}
	call_tree_finish(&inverted);
	append_frames(viewer, &inverted, out);
	call_tree_deinit(&inverted);
	call_tree_deinit(&tree);
}

static void append_row(struct buffer *out, struct labels *labels, struct call_node subject, const struct totals *totals)
{
	if (!totals->count && !totals->total)
		return;
	json_separate(out);
	buffer_printf(out,
		      "{\"count\":%" PRIu64 ",\"total\":%" PRIu64 ",\"self\":%" PRIu64 ",\"mean\":%" PRIu64
		      ",\"longest\":%" PRIu64 ",",
		      totals->count, totals->total, totals->self, spread_mean(&totals->durations),
		      totals->durations.greatest);
	append_subject(out, labels, &subject);
	buffer_text(out, "}");
}

void answer_table(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	struct labels *labels = viewer->view->labels;
	struct profile_request request = { GROUP_BY_FUNCTION, DETAIL_DURATIONS, viewer->measure, labels, NULL };
	struct profile profile;
	struct window window;

	profile_init(&profile, window_init(&window, viewer->view->source, question->stretch), &request);
	buffer_text(out, "[");
	array_for_each(row, &profile.rows)
		append_row(out, labels, (struct call_node){ row->member.function, .kind = NODE_FUNCTION },
			   &row->totals);
	for (uint32_t absence = 0; absence < ABSENCES; absence++)
		append_row(out, labels, (struct call_node){ absence, .kind = NODE_ABSENCE },
			   &profile.absences[absence]);
	buffer_text(out, "]");
	profile_deinit(&profile);
	window_deinit(&window);
}
