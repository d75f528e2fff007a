#include "analysis/spread.h"

#include <math.h>

void spread_merge(struct spread *into, const struct spread *other)
{
	if (!other->count)
		return;
	into->least = into->count ? MIN(into->least, other->least) : other->least;
	into->greatest = MAX(into->greatest, other->greatest);
	into->count += other->count;
	into->sum += other->sum;
	into->sum_of_squares += other->sum_of_squares;
}

uint64_t spread_mean(const struct spread *spread)
{
	return spread->count ? (uint64_t)(spread->sum / spread->count) : 0;
}

uint64_t spread_deviation(const struct spread *spread)
{
	if (!spread->count)
		return 0;

	/* The large terms cancel in integers, so long calls that hardly vary lose no digit. */
	unsigned __int128 mean = spread_mean(spread), left_over = spread->sum % spread->count;
	unsigned __int128 around_mean = spread->sum_of_squares - mean * (spread->sum + left_over);
	long double count = (long double)spread->count, fraction = (long double)left_over / count;

	return (uint64_t)roundl(sqrtl(fmaxl((long double)around_mean / count - fraction * fraction, 0)));
}
