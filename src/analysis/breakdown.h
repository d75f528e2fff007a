/* Where the time of single calls went: in which function, and whether the thread ran or waited there. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/slowest.h"

enum activity { ACTIVITY_RUNNING, ACTIVITY_SLEEPING, ACTIVITY_PREEMPTED, ACTIVITY_STALLED, ACTIVITIES };

/* The sum of some calls. */
struct breakdown {
	struct call_tree tree; /* never finished; the subject of an absence is an enum activity */
	uint64_t calls;
	uint64_t times[ACTIVITIES];
};

void breakdown_init(struct breakdown *breakdown);
void breakdown_add(struct breakdown *breakdown, struct source *source, const struct call_place *call);
void breakdown_deinit(struct breakdown *breakdown);

/* One activity, with one function on top of the stack, that took longer than it typically does. */
struct excess {
	enum activity activity;
	uint32_t node; /* in the slow call's tree: the function, on the path where this took longest */
	uint64_t longest; /* on that path */
	uint64_t time, calls; /* on all paths */
	double typical_time, typical_calls;
};

typedef ARRAY(struct excess) excess_list;

/* The largest first. */
excess_list breakdown_compare(const struct breakdown *slow, const struct breakdown *typical);

static inline double excess_time(const struct excess *excess)
{
	return (double)excess->time - excess->typical_time;
}
