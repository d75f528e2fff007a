/*
 * All is varints. A stack is how far back its parent is, its subject and kind, and its self time. A row is its number,
 * six figures and the size of its bars. A bar is its number, its longest call and its counts.
 */
#include "views/web/digest.h"

enum { KIND_BITS = 3 };

struct row_tally {
	uint64_t count, total, self;
	uint32_t open; /* how many of the nodes on the way down are its own */
	bool is_listed;
};

void digester_init(struct digester *digester, struct tree_groups *groups, const struct measure *measure)
{
	*digester = (struct digester){ .tasks_in_all = UINT32_MAX };
	tree_grower_init(&digester->grower, groups, measure);
	digester->grower.keeps_durations = true;
}

void digester_deinit(struct digester *digester)
{
	tree_grower_deinit(&digester->grower);
	array_deinit(&digester->tallies);
}

void digester_add(struct digester *digester, const struct event *events, size_t count)
{
	uint32_t in_all = digester->tasks_in_all, in_any = digester->tasks_in_any;

	for (size_t i = 0; i < count; i++) {
		in_all &= events[i].task;
		in_any |= events[i].task;
	}
	digester->tasks_in_all = in_all;
	digester->tasks_in_any = in_any;
	tree_grower_add(&digester->grower, events, count);
}

static void pack_stacks(const struct call_tree *tree, struct buffer *out)
{
	for (uint32_t number = 1; number < tree->nodes.count; number++) {
		const struct call_node *node = &tree->nodes.items[number];

		buffer_varint(out, number - node->parent);
		buffer_varint(out, (uint64_t)node->subject << KIND_BITS | node->kind);
		buffer_varint(out, node->self);
	}
}

void digest_add_stacks(const struct digest *digest, struct call_tree *tree, node_list *scratch)
{
	struct cursor in = cursor_over(digest->parts[DIGEST_STACKS].bytes, digest->parts[DIGEST_STACKS].size);

	scratch->count = 0;
	array_push(scratch, 0);
	while (cursor_left(&in)) {
		uint32_t parent = scratch->items[scratch->count - cursor_varint(&in)];
		uint64_t what = cursor_varint(&in);
		uint32_t node = call_tree_child(tree, parent, what % (1 << KIND_BITS), (uint32_t)(what >> KIND_BITS));

		tree->nodes.items[node].self += cursor_varint(&in);
		array_push(scratch, node);
	}
	losses_add(&tree->losses, digest->losses);
}

/* Returns the rows that the finished tree has. In a recursion, only the outermost node adds to the total. */
static node_list tally_rows(struct digester *digester)
{
	const struct call_tree *tree = &digester->grower.tree;
	node_list rows = { 0 }, path = { 0 };

	for (uint32_t at = tree->nodes.items->first_child, depth = 0; at; at = call_tree_next(tree, 0, at, &depth)) {
		const struct call_node *node = &tree->nodes.items[at];
		uint32_t row = tree_row(node->kind, node->subject);

		if (node->kind == NODE_PROGRAM)
			continue;
		while (path.count >= depth)
			digester->tallies.items[path.items[--path.count]].open--;
		array_push(&path, row);
		array_extend(&digester->tallies, (size_t)row + 1);

		struct row_tally *tally = &digester->tallies.items[row];
		bool is_outermost = !tally->open++;

		if (!tally->is_listed)
			array_push(&rows, row);
		tally->is_listed = true;
		tally->count += is_outermost || !tree->counts_add_up ? node->count : 0;
		tally->total += is_outermost ? node->total : 0;
		tally->self += node->self;
	}
	array_deinit(&path);
	return rows;
}

static void pack_row(uint32_t row, const struct row_tally *tally, const struct durations *durations,
		     struct buffer *bars, struct buffer *out)
{
	uint64_t ended = 0, longest = 0;

	bars->size = 0;
	array_for_each(bar, &durations->bars) {
		if (!bar_count(bar))
			continue;
		ended += bar_count(bar);
		longest = bar->longest;
		buffer_varint(bars, (uint64_t)(bar - durations->bars.items));
		buffer_varint(bars, bar->longest);
		for (size_t i = 0; i < BUCKETS_A_BAR; i++)
			buffer_varint(bars, bar->counts[i]);
	}

	uint64_t fields[] = {
		row, tally->count, tally->total, tally->self, ended, durations->sum, longest, bars->size
	};
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		buffer_varint(out, fields[i]);
	buffer_append(out, bars->bytes, bars->size);
}

bool digest_next_row(struct cursor *rows, struct digest_row *row)
{
	if (!cursor_left(rows))
		return false;
	row->number = (uint32_t)cursor_varint(rows);
	row->count = cursor_varint(rows);
	row->total = cursor_varint(rows);
	row->self = cursor_varint(rows);
	row->ended = cursor_varint(rows);
	row->sum = cursor_varint(rows);
	row->longest = cursor_varint(rows);
	row->bars = cursor_slice(rows, cursor_varint(rows));
	return true;
}

bool digest_next_bar(struct cursor *bars, size_t *number, struct bar *bar)
{
	if (!cursor_left(bars))
		return false;
	*number = cursor_varint(bars);
	bar->longest = cursor_varint(bars);
	for (size_t i = 0; i < BUCKETS_A_BAR; i++)
		bar->counts[i] = cursor_varint(bars);
	return true;
}

/* Leaves the tallies and the durations empty. */
static void pack_rows(struct digester *digester, struct buffer *out)
{
	node_list rows = tally_rows(digester);
	AUTO_BUFFER(bars);

	array_extend(&digester->grower.durations, digester->tallies.count);
	array_for_each(row, &rows) {
		struct durations *durations = &digester->grower.durations.items[*row];

		pack_row(*row, &digester->tallies.items[*row], durations, &bars, out);
		digester->tallies.items[*row] = (struct row_tally){ 0 };
		durations->sum = 0;
		array_deinit(&durations->bars);
	}
	array_deinit(&rows);
}

struct digest digester_finish(struct digester *digester)
{
	struct call_tree *tree = &digester->grower.tree;
	struct measure measure = tree->measure;
	struct digest digest = { .losses = tree->losses, .earliest = UINT64_MAX };

	call_tree_finish(tree);
	pack_stacks(tree, &digest.parts[DIGEST_STACKS]);
	pack_rows(digester, &digest.parts[DIGEST_ROWS]);
	for (uint32_t root = tree->nodes.items->first_child; root; root = tree->nodes.items[root].next_sibling)
		digest.earliest = MIN(digest.earliest, tree->nodes.items[root].first_time);
	digest.task = digester->tasks_in_all == digester->tasks_in_any ? digester->tasks_in_all : 0;

	digester->tasks_in_all = UINT32_MAX;
	digester->tasks_in_any = 0;
	call_tree_deinit(tree);
	call_tree_init(tree, &measure);
	return digest;
}

void digest_deinit(struct digest *digest)
{
	for (size_t i = 0; i < DIGEST_PARTS; i++)
		buffer_deinit(&digest->parts[i]);
}
