#include "analysis/histogram.h"

void histogram_make_room(struct histogram *histogram, size_t bucket)
{
	array_extend(&histogram->buckets, bucket + 1);
}

void histogram_merge(struct histogram *into, const struct histogram *other)
{
	array_extend(&into->buckets, other->buckets.count);
	for (size_t i = 0; i < other->buckets.count; i++)
		into->buckets.items[i] += other->buckets.items[i];
}

void histogram_deinit(struct histogram *histogram)
{
	array_deinit(&histogram->buckets);
}

static uint64_t middle_of(size_t bucket)
{
	return histogram_least_in(bucket) + (histogram_least_in(bucket + 1) - histogram_least_in(bucket)) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	uint64_t total = 0, seen = 0;

	array_for_each(count, &histogram->buckets)
		total += *count;
	for (size_t i = 0; i < histogram->buckets.count; i++) {
		seen += histogram->buckets.items[i];
		if (seen && seen * 100 >= total * percent)
			return middle_of(i);
	}
	return 0;
}
