#include "analysis/timeline.h"

#include "analysis/track.h"

struct lane {
	uint64_t time; /* of its next event; before it is opened, no later than that */
	const struct segment *first; /* which also breaks ties, so that the order is always the same */
	struct track *track; /* NULL until it is opened */
};

struct timeline {
	struct source *source;
	ARRAY(struct lane) heap;
};

static bool comes_before(const struct lane *a, const struct lane *b)
{
	return a->time != b->time ? a->time < b->time : a->first < b->first;
}

static size_t earlier_child(const struct timeline *timeline, size_t parent)
{
	size_t left = 2 * parent + 1;

	return left + (left + 1 < timeline->heap.count &&
		       comes_before(&timeline->heap.items[left + 1], &timeline->heap.items[left]));
}

static void sift_down(struct timeline *timeline, size_t at)
{
	struct lane *lanes = timeline->heap.items, moving = lanes[at];

	for (size_t child;
	     (child = earlier_child(timeline, at)) < timeline->heap.count && comes_before(&lanes[child], &moving);
	     at = child)
		lanes[at] = lanes[child];
	lanes[at] = moving;
}

struct timeline *timeline_create(struct source *source, uint64_t from)
{
	struct timeline *timeline = NEW(struct timeline);

	timeline->source = source;
	array_for_each(segment, &source->segments) {
		bool begins_stream = segment == source->segments.items || segment[-1].stream != segment->stream;
		const struct segment *first = begins_stream ? source_seek(source, segment, from) : NULL;

		if (first)
			array_push(&timeline->heap, (struct lane){ first->begin, first, NULL });
	}
	for (size_t at = timeline->heap.count / 2; at--;)
		sift_down(timeline, at);
	return timeline;
}

static void close_lane(struct lane *lane)
{
	if (lane->track)
		track_deinit(lane->track);
	free(lane->track);
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	array_for_each(lane, &timeline->heap)
		close_lane(lane);
	array_deinit(&timeline->heap);
	free(timeline);
}

static size_t take_until(struct track *track, uint64_t limit, struct event *events, size_t room, struct arena *payloads)
{
	size_t count = 0, available = MIN(room, (size_t)(track->end - track->next));

	for (; count < available && track->next[count].time <= limit; count++) {
		events[count] = track->next[count];
		if (UNLIKELY(events[count].payload))
			events[count].payload = payload_create(payloads, events[count].payload->bytes,
							       events[count].payload->size);
	}
	track->next += count;
	return count;
}

size_t timeline_read(struct timeline *timeline, struct event *events, size_t capacity, struct arena *payloads)
{
	size_t count = 0;

	while (count < capacity && timeline->heap.count) {
		struct lane *lane = timeline->heap.items;

		if (lane->track) {
			uint64_t limit = timeline->heap.count > 1 ? lane[earlier_child(timeline, 0)].time : UINT64_MAX;

			count += take_until(lane->track, limit, events + count, capacity - count, payloads);
		} else {
			lane->track = NEW(struct track);
			track_init(lane->track, timeline->source, lane->first);
		}
		if (lane->track->next != lane->track->end || track_advance(lane->track)) {
			lane->time = lane->track->next->time;
		} else {
			close_lane(lane);
			*lane = timeline->heap.items[--timeline->heap.count];
		}
		sift_down(timeline, 0);
	}
	return count;
}
