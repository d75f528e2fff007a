/*
 * How long the calls of one function took. The buckets of analysis/histogram.h are gathered into bars, and each bar
 * knows its longest call, so the slowest of any bar can be looked for where they are.
 */
#pragma once

#include "analysis/histogram.h"

enum { BUCKETS_A_BAR = 8 };

struct bar {
	uint64_t longest, counts[BUCKETS_A_BAR];
};

/* A zeroed one is empty. */
struct durations {
	uint64_t sum;
	ARRAY(struct bar) bars;
};

static inline void durations_add(struct durations *durations, uint64_t duration)
{
	size_t bucket = histogram_bucket_of(duration);

	array_extend(&durations->bars, bucket / BUCKETS_A_BAR + 1);

	struct bar *bar = &durations->bars.items[bucket / BUCKETS_A_BAR];
	bar->longest = MAX(bar->longest, duration);
	bar->counts[bucket % BUCKETS_A_BAR]++;
	durations->sum += duration;
}

static inline uint64_t bar_count(const struct bar *bar)
{
	uint64_t count = 0;

	for (size_t i = 0; i < BUCKETS_A_BAR; i++)
		count += bar->counts[i];
	return count;
}

/* The shortest duration that the bar of this number holds. */
static inline uint64_t bar_least(size_t number)
{
	return histogram_least_in(number * BUCKETS_A_BAR);
}
