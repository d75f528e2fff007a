/* What the records beside a hardware trace say: whose turn it was on each CPU, and how the trace's clock runs. */
#pragma once

#include "formats/perfdata/file.h"

struct thread_id {
	int32_t pid, tid; /* -1 if unknown */
};

/* From the processor's counter to the recording's nanoseconds, as in struct perf_event_mmap_page. */
struct tick_rate {
	uint64_t shift, multiplier, zero;
	uint64_t short_start, short_mask; /* where the counter has fewer than 64 bits; else 0 */
};

struct side_band {
	ARRAY(struct turn) turns; /* by CPU, then by time */
	struct tick_rate rate; /* one tick a nanosecond if the file does not say */
	bool has_rate;
};

void side_band_init(struct side_band *side_band, const struct perfdata_file *file);
void side_band_deinit(struct side_band *side_band);
/* Leaves `thread` as it is if nothing is known of that CPU. */
void side_band_find_thread(const struct side_band *side_band, int32_t cpu, uint64_t time, struct thread_id *thread);

static inline uint64_t ticks_to_duration(const struct tick_rate *rate, uint64_t ticks)
{
	return (uint64_t)((unsigned __int128)ticks * rate->multiplier >> rate->shift % 64);
}

static inline uint64_t ticks_to_time(const struct tick_rate *rate, uint64_t ticks)
{
	if (rate->short_mask)
		ticks = rate->short_start + ((ticks - rate->short_start) & rate->short_mask);
	return rate->zero + ticks_to_duration(rate, ticks);
}
