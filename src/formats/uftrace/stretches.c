#include "formats/uftrace/stretches.h"

#include "base/file.h"
#include "base/parallel.h"

/* Less than this is walked sooner than threads start. */
enum { FEWEST_STRETCHES = 64 };

struct search {
	stretch_list *stretches;
	int fd;
};

/* `open` has room for every level. Returns how many calls are left in it, or -1. */
static int pair_up(struct stretch *stretch, const struct record *records, struct record *open)
{
	int32_t level = (int32_t)(records->word >> LEVEL_SHIFT & (LEVELS - 1)) -
			((records->word & TYPE_MASK) == RECORD_ENTRY);
	uint64_t time = records->time;
	int count = 0;

	stretch->first_level = level;
	for (const struct record *record = records; record < records + STRETCH_RECORDS; time = record++->time) {
		if (UNLIKELY(record->time < time))
			return -1;
		if ((uint16_t)record->word == plain_bits(RECORD_ENTRY, level + 1) && LIKELY(level < LEVELS - 2)) {
			open[count++] = *record;
			level++;
		} else if (LIKELY(count && record->word == (open[count - 1].word | RECORD_EXIT))) {
			count--;
			level--;
		} else if (!count && level >= 0 && (uint16_t)record->word == plain_bits(RECORD_EXIT, level--)) {
			array_push(&stretch->unpaired, *record);
		} else {
			return -1;
		}
	}
	return count;
}

static void look_through(void *context, unsigned worker, size_t index)
{
	const struct search *search = context;
	struct stretch *stretch = &search->stretches->items[index];
	struct record records[STRETCH_RECORDS], open[LEVELS];
	int count = file_read_at(search->fd, records, STRETCH_SIZE, index * STRETCH_SIZE) ?
			    pair_up(stretch, records, open) :
			    -1;

	(void)worker;
	if (count < 0)
		return;
	stretch->is_plain = true;
	stretch->first_time = records[0].time;
	stretch->last_time = records[STRETCH_RECORDS - 1].time;
	stretch->exits = stretch->unpaired.count;
	for (int i = 0; i < count; i++)
		array_push(&stretch->unpaired, open[i]);
}

void stretches_find(stretch_list *stretches, int fd, uint64_t file_size)
{
	if (file_size / STRETCH_SIZE < FEWEST_STRETCHES)
		return;
	array_extend(stretches, file_size / STRETCH_SIZE);
	/* A file with values has them everywhere. */
	look_through(&(struct search){ stretches, fd }, 0, stretches->count / 2);
	if (!stretches->items[stretches->count / 2].is_plain)
		return;
	stretches->items[stretches->count / 2].unpaired.count = 0;
	parallel_for(stretches->count, look_through, &(struct search){ stretches, fd });
}

void stretches_deinit(stretch_list *stretches)
{
	array_for_each(stretch, stretches)
		array_deinit(&stretch->unpaired);
	array_deinit(stretches);
}
