/* What one segment adds up to, packed small: its stacks, and for each function a row of figures and its durations. */
#pragma once

#include "analysis/tree_grower.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum digest_part { DIGEST_STACKS, DIGEST_ROWS, DIGEST_PARTS };

struct digest {
	struct buffer parts[DIGEST_PARTS];
	struct losses losses;
	uint64_t earliest; /* of what it counts. Time off the CPU can begin before the segment does */
	uint32_t task; /* that of all its events; 0 if they have several, or there are none */
};

/* The figures are those of a struct totals. */
struct digest_row {
	uint32_t number; /* as tree_row() gives it */
	uint64_t count, total, self;
	uint64_t ended, sum, longest; /* of the calls that ended */
	struct cursor bars;
};

/* Makes one digest after another. */
struct digester {
	struct tree_grower grower;
	uint32_t tasks_in_all, tasks_in_any; /* the bits of their numbers */
	ARRAY(struct row_tally) tallies; /* by row */
	char apart[64]; /* from the next worker's cache lines */
};

void digester_init(struct digester *digester, struct tree_groups *groups, const struct measure *measure);
void digester_deinit(struct digester *digester);
void digester_add(struct digester *digester, const struct event *events, size_t count);
/* The digest of the segment that was added since the last one. */
struct digest digester_finish(struct digester *digester);

void digest_deinit(struct digest *digest);

/* Adds only self times and losses. The subjects are groups. `scratch` saves allocating. */
void digest_add_stacks(const struct digest *digest, struct call_tree *tree, node_list *scratch);

static inline struct cursor digest_rows(const struct digest *digest)
{
	return cursor_over(digest->parts[DIGEST_ROWS].bytes, digest->parts[DIGEST_ROWS].size);
}

/* Each returns false at the end. */
bool digest_next_row(struct cursor *rows, struct digest_row *row);
bool digest_next_bar(struct cursor *bars, size_t *number, struct bar *bar);
