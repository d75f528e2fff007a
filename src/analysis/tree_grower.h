/* One thread's part in making a call tree: it adds events to a tree of its own, whose subjects are still groups. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/durations.h"

/* What the growers of one tree share. */
struct tree_groups {
	struct groups functions, programs;
};

struct tree_grower {
	struct tree_groups *groups;
	struct call_tree tree;
	struct group_cache functions, programs;
	uint32_t current; /* the node of the innermost open call, or 0 */
	uint64_t time;
	bool keeps_durations; /* its owner may set this */
	ARRAY(struct durations) durations; /* by tree_row() */
};

/* One small number for a function's group and for an absence. */
static inline uint32_t tree_row(enum node_kind kind, uint32_t subject)
{
	return kind == NODE_ABSENCE ? subject : ABSENCES + subject;
}

static inline struct call_node tree_row_node(uint32_t row)
{
	return row < ABSENCES ? (struct call_node){ row, .kind = NODE_ABSENCE } :
				(struct call_node){ row - ABSENCES, .kind = NODE_FUNCTION };
}

void tree_groups_init(struct tree_groups *groups, struct labels *labels);
void tree_groups_deinit(struct tree_groups *groups);
/* Turns the node's subject from a group into the function or task that stands for it. */
void tree_groups_name(struct tree_groups *groups, struct call_node *node);

void tree_grower_init(struct tree_grower *grower, struct tree_groups *groups, const struct measure *measure);
void tree_grower_deinit(struct tree_grower *grower);

/* Takes whole segments, a batch at a time. Node 0 gets the time in which no call is open, which means nothing. */
void tree_grower_add(struct tree_grower *grower, const struct event *events, size_t count);
