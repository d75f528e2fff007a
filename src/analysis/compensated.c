#include "analysis/compensated.h"

#include "analysis/track.h"
#include "base/map.h"

enum { PICOSECONDS = 1000 };

struct compensated {
	struct source source;
	struct source_operations operations;
	struct source *inner;
};

struct compensating_reader {
	struct reader reader;
	struct track track;
	uint64_t time; /* of the last event, as it was recorded */
	uint64_t shift; /* how much has come off since no call was open */
	uint64_t owed; /* picoseconds, less than a nanosecond */
	ARRAY(uint64_t) shifts; /* for each open call, what `shift` would have been when it began */
	struct map paused; /* how much has come off each call that is parked */
};

static struct source *inner_of(struct source *source)
{
	return CONTAINER_OF(source, struct compensated, source)->inner;
}

static struct reader *create_reader(struct source *source)
{
	struct compensating_reader *reader = NEW(struct compensating_reader);

	reader->reader.source = source;
	return &reader->reader;
}

static void reset(struct compensating_reader *reader)
{
	track_deinit(&reader->track);
	array_deinit(&reader->shifts);
	map_deinit(&reader->paused);
	*reader = (struct compensating_reader){ .reader = reader->reader };
}

static void destroy_reader(struct reader *base)
{
	struct compensating_reader *reader = CONTAINER_OF(base, struct compensating_reader, reader);

	reset(reader);
	free(reader);
}

static void start(struct reader *base, const struct segment *segment)
{
	struct compensating_reader *reader = CONTAINER_OF(base, struct compensating_reader, reader);
	struct source *inner = inner_of(base->source);

	reset(reader);
	track_init(&reader->track, inner, &inner->segments.items[segment->locator]);
}

/* A parked call comes back with the time that it left with. */
static uint64_t parked_key(const struct event *call)
{
	return hash_bytes(&call->value, sizeof(call->value), event_place(call->function, call->depth));
}

static void shorten_call(struct compensating_reader *reader, struct event *call)
{
	uint64_t removed = 0;

	if (call->kind == EVENT_ENTER) {
		if (call->flags & EVENT_PAUSED) {
			removed = map_get(&reader->paused, parked_key(call));
			map_put(&reader->paused, parked_key(call), 0);
		}
		array_push(&reader->shifts, reader->shift - removed);
	} else if (reader->shifts.count) {
		removed = reader->shift - reader->shifts.items[--reader->shifts.count];
		if (call->flags & EVENT_PAUSED)
			map_put(&reader->paused, parked_key(call), removed);
	}
	call->value -= MIN(removed, call->value);
}

static void compensate(struct compensating_reader *reader, struct event *event)
{
	if (!reader->shifts.count) {
		reader->shift = 0;
	} else if (event_is_call(event) && !(event->flags & (EVENT_PAUSED | EVENT_UNFINISHED))) {
		reader->owed += reader->reader.source->summary.call_cost / 2;
		reader->shift += MIN(reader->owed / PICOSECONDS, event->time - reader->time);
		reader->owed %= PICOSECONDS;
	}
	reader->time = event->time;
	event->time -= reader->shift;
	if (event_is_call(event))
		shorten_call(reader, event);
}

static size_t read_events(struct reader *base, struct event *events, size_t capacity)
{
	struct compensating_reader *reader = CONTAINER_OF(base, struct compensating_reader, reader);
	struct track *track = &reader->track;
	size_t count = 0;

	if (track->next == track->end && !track_advance(track))
		return 0;
	for (; count < capacity && track->next < track->end; count++) {
		events[count] = *track->next++;
		compensate(reader, &events[count]);
	}
	return count;
}

static void destroy(struct source *source)
{
	struct source *inner = inner_of(source);

	/* What the two share is freed by our caller. */
	array_deinit(&inner->segments);
	inner->operations->destroy(inner);
	free(CONTAINER_OF(source, struct compensated, source));
}

struct source *compensated_source_create(struct source *inner)
{
	struct compensated *compensated = NEW(struct compensated);
	struct source *source = &compensated->source;

	*compensated = (struct compensated){
		.source = *inner,
		.operations = { inner->operations->format, create_reader, destroy_reader, start, read_events,
				.destroy = destroy },
		.inner = inner,
	};
	source->operations = &compensated->operations;
	memset(&source->segments, 0, sizeof(source->segments));
	array_for_each(segment, &inner->segments) {
		if (!source->segments.count || segment[-1].stream != segment->stream)
			array_push(&source->segments,
				   (struct segment){ segment->begin, .stream = segment->stream,
						     .locator = (uint64_t)(segment - inner->segments.items) });
		array_last(&source->segments)->end = MAX(array_last(&source->segments)->end, segment->end);
	}
	return source;
}
