/* The least, greatest, mean and standard deviation of some durations. A zeroed spread is empty, and gives zeros. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

struct spread {
	uint64_t count, least, greatest;
	unsigned __int128 sum, sum_of_squares;
};

static inline void spread_add(struct spread *spread, uint64_t value)
{
	spread->least = spread->count++ ? MIN(spread->least, value) : value;
	spread->greatest = MAX(spread->greatest, value);
	spread->sum += value;
	spread->sum_of_squares += (unsigned __int128)value * value;
}

void spread_merge(struct spread *into, const struct spread *other);

/* Rounded down. */
uint64_t spread_mean(const struct spread *spread);
/* Of the values themselves, since they are all that there were, and not a sample. Rounded to the nearest. */
uint64_t spread_deviation(const struct spread *spread);
