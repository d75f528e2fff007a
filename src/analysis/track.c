#include "analysis/track.h"

void track_init(struct track *track, struct source *source, const struct segment *segment)
{
	*track = (struct track){ .reader = reader_create(source), .segment = segment };
	reader_start(track->reader, segment);
}

void track_deinit(struct track *track)
{
	reader_destroy(track->reader);
	array_deinit(&track->stitched);
	array_deinit(&track->carried);
}

/* The end of these calls lies in a part that is missing. */
static void abandon_carried(struct track *track)
{
	array_for_each(exit, &track->carried) {
		exit->flags = EVENT_UNFINISHED;
		array_push(&track->stitched, *exit);
	}
	track->carried.count = 0;
	track->is_between_segments = false;
}

static void stitch(struct track *track, struct event event)
{
	bool is_carried = event.flags & EVENT_CARRIED;

	if (is_carried && event.kind == EVENT_ENTER && track->is_between_segments && track->carried.count &&
	    array_last(&track->carried)->function == event.function) {
		track->carried.count--;
		return;
	}
	if (track->is_between_segments)
		abandon_carried(track);
	if (is_carried && event.kind == EVENT_EXIT) {
		array_push(&track->carried, event);
		return;
	}
	if (is_carried)
		event.flags ^= EVENT_CARRIED | (event.flags & EVENT_PAUSED ? 0 : EVENT_PAUSED);
	array_push(&track->stitched, event);
}

/* Carried events stand only at the two ends of a segment, so a batch that has one starts or ends with one. */
static bool is_plain(const struct track *track, size_t count)
{
	return !track->is_between_segments &&
	       !((track->batch[0].flags | track->batch[count - 1].flags) & EVENT_CARRIED);
}

bool track_advance(struct track *track)
{
	track->stitched.count = 0;
	while (track->segment && !track->stitched.count) {
		size_t count = reader_read(track->reader, track->batch, EVENT_BATCH);

		if (count && is_plain(track, count)) {
			track->next = track->batch;
			track->end = track->batch + count;
			return true;
		}
		for (size_t i = 0; i < count; i++)
			stitch(track, track->batch[i]);
		if (count)
			continue;

		track->segment = source_next_segment(track->reader->source, track->segment);
		track->is_between_segments = true;
		if (track->segment)
			reader_start(track->reader, track->segment);
		else
			abandon_carried(track);
	}
	track->next = track->stitched.items;
	track->end = track->next ? track->next + track->stitched.count : NULL;
	return track->stitched.count;
}
