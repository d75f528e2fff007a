#include "analysis/excerpt.h"

#include "analysis/track.h"

struct excerpt_reader {
	struct reader reader;
	struct track track;
	size_t open; /* calls, the excerpt's own among them */
	size_t coroutine; /* `open` below the outermost coroutine that it resumed, which has depths of its own; or 0 */
	bool has_ended;
};

static struct excerpt *excerpt_of(struct source *source)
{
	return CONTAINER_OF(source, struct excerpt, source);
}

static struct reader *create_reader(struct source *source)
{
	struct excerpt_reader *reader = NEW(struct excerpt_reader);

	reader->reader.source = source;
	return &reader->reader;
}

static void destroy_reader(struct reader *base)
{
	struct excerpt_reader *reader = CONTAINER_OF(base, struct excerpt_reader, reader);

	track_deinit(&reader->track);
	free(reader);
}

static void start(struct reader *base, const struct segment *segment)
{
	struct excerpt_reader *reader = CONTAINER_OF(base, struct excerpt_reader, reader);
	struct excerpt *excerpt = excerpt_of(base->source);
	const struct segment *stream = excerpt->call.stream;

	track_deinit(&reader->track);
	*reader = (struct excerpt_reader){ .reader = *base };
	track_init(&reader->track, excerpt->whole, source_seek(excerpt->whole, stream, segment->begin) ?: stream);
}

static bool begins(const struct call_place *call, const struct event *event)
{
	return event->kind == EVENT_ENTER && event->function == call->function && event->depth == call->depth &&
	       event->time - event->value == call->end - call->duration;
}

/* Whether the event belongs to the excerpt, to which it is then fitted. */
static bool admit(struct excerpt_reader *reader, struct event *event)
{
	const struct call_place *call = &excerpt_of(reader->reader.source)->call;

	if (!reader->open && !begins(call, event)) {
		reader->has_ended = event->time > call->end;
		return false;
	}
	if (event->kind == EVENT_ENTER && reader->open && event->flags & EVENT_ROOT && !reader->coroutine)
		reader->coroutine = reader->open;
	if (event->kind == EVENT_ENTER && !reader->coroutine)
		event->flags &= (uint8_t)~EVENT_PAUSED;
	if (!reader->coroutine)
		event->depth -= MIN(event->depth, call->depth);
	reader->open += event->kind == EVENT_ENTER;
	if (event->kind == EVENT_EXIT && --reader->open == reader->coroutine) {
		reader->coroutine = 0;
		reader->has_ended = !reader->open && event->time >= call->end;
	}
	return true;
}

static size_t read_events(struct reader *base, struct event *events, size_t capacity)
{
	struct excerpt_reader *reader = CONTAINER_OF(base, struct excerpt_reader, reader);
	struct track *track = &reader->track;
	size_t count = 0;

	/* The next batch takes the place of the payloads of this one. */
	while (count < capacity && !reader->has_ended &&
	       (track->next < track->end || (!count && track_advance(track)))) {
		events[count] = *track->next++;
		count += admit(reader, &events[count]);
	}
	return count;
}

static const char *colour_of(struct source *source, uint32_t function)
{
	struct source *whole = excerpt_of(source)->whole;

	return whole->operations->colour_of(whole, function);
}

void excerpt_init(struct excerpt *excerpt, struct source *whole, const struct call_place *call)
{
	*excerpt = (struct excerpt){
		.source = *whole,
		.operations = { whole->operations->format, create_reader, destroy_reader, start, read_events,
				.colour_of = whole->operations->colour_of ? colour_of : NULL },
		.whole = whole,
		.call = *call,
		.segment = { .begin = call->end - call->duration, .end = call->end },
	};
	excerpt->source.operations = &excerpt->operations;
	excerpt->source.beginning = source_beginning(whole);
	excerpt->source.segments.items = &excerpt->segment;
	excerpt->source.segments.count = 1;
}
