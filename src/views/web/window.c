#include "views/web/window.h"

struct window_reader {
	struct reader reader, *inner;
	struct stretch stretch;
	enum { BEFORE, WITHIN, AFTER } place;
	ARRAY(struct event) open, ready;
	size_t delivered;
};

static struct reader *create_reader(struct source *source)
{
	struct window *window = CONTAINER_OF(source, struct window, source);
	struct window_reader *reader = NEW(struct window_reader);

	*reader = (struct window_reader){ { .source = source },
					  reader_create(window->whole),
					  .stretch = window->stretch };
	return &reader->reader;
}

static void destroy_reader(struct reader *base)
{
	struct window_reader *reader = CONTAINER_OF(base, struct window_reader, reader);

	reader_destroy(reader->inner);
	array_deinit(&reader->open);
	array_deinit(&reader->ready);
	free(reader);
}

static void start(struct reader *base, const struct segment *segment)
{
	struct window_reader *reader = CONTAINER_OF(base, struct window_reader, reader);
	const struct window *window = CONTAINER_OF(base->source, struct window, source);

	reader->inner->needs_no_values = base->needs_no_values;
	reader_start(reader->inner, &window->whole->segments.items[segment->locator]);
	reader->place = BEFORE;
	reader->open.count = reader->ready.count = reader->delivered = 0;
}

static void carry(struct window_reader *reader, struct event call, enum event_kind kind, uint64_t time)
{
	call.value += time - call.time;
	call.time = time;
	call.kind = kind;
	call.flags = EVENT_CARRIED;
	call.payload = NULL;
	array_push(&reader->ready, call);
}

/* Of time off the CPU, only what lies within the stretch counts. */
static void add_absence(struct window_reader *reader, struct event back)
{
	uint64_t left = MAX(back.time - MIN(back.value, back.time), reader->stretch.from);
	bool is_within = back.time <= reader->stretch.to;

	back.time = MIN(back.time, reader->stretch.to);
	back.value = back.time - left;
	if (left < back.time || is_within)
		array_push(&reader->ready, back);
}

static void take(struct window_reader *reader, const struct event *event)
{
	const struct stretch *stretch = &reader->stretch;

	if (stretch->task && event->task != stretch->task)
		return;
	if (reader->place == BEFORE && event->time >= stretch->from) {
		reader->place = WITHIN;
		array_for_each(call, &reader->open)
			carry(reader, *call, EVENT_ENTER, stretch->from);
	}
	if (reader->place == WITHIN && event->kind == EVENT_SWITCH && event->flags & SWITCH_BACK)
		add_absence(reader, *event);
	else if (reader->place == WITHIN && event->time <= stretch->to)
		array_push(&reader->ready, *event);

	if (event->time > stretch->to) {
		reader->place = AFTER;
		while (reader->open.count)
			carry(reader, reader->open.items[--reader->open.count], EVENT_EXIT, stretch->to);
	} else if (event->kind == EVENT_ENTER) {
		array_push(&reader->open, *event);
	} else if (event->kind == EVENT_EXIT && reader->open.count) {
		reader->open.count--;
	}
}

static size_t read_events(struct reader *base, struct event *events, size_t capacity)
{
	struct window_reader *reader = CONTAINER_OF(base, struct window_reader, reader);

	while (reader->delivered == reader->ready.count) {
		size_t count = reader->place == AFTER ? 0 : reader_read(reader->inner, events, capacity);

		if (!count)
			return 0;
		reader->ready.count = reader->delivered = 0;
		for (size_t i = 0; i < count && reader->place != AFTER; i++)
			take(reader, &events[i]);
	}

	size_t count = MIN(capacity, reader->ready.count - reader->delivered);
	memcpy(events, reader->ready.items + reader->delivered, count * sizeof(*events));
	reader->delivered += count;
	return count;
}

static const struct source_operations operations = { "window", create_reader, destroy_reader, start,
						     .read = read_events };

struct source *window_init(struct window *window, struct source *whole, struct stretch stretch)
{
	struct source *source = &window->source;
	uint64_t begin, end;

	*window = (struct window){ *whole, whole, stretch };
	memset(&source->segments, 0, sizeof(source->segments));
	source->operations = &operations;
	source_span(whole, &begin, &end);
	if (!stretch.task && stretch.from <= begin && stretch.to >= end)
		return whole;
	array_for_each(segment, &whole->segments)
		if (stretch_overlaps(stretch, segment))
			array_push(&source->segments,
				   (struct segment){ MAX(segment->begin, stretch.from), MIN(segment->end, stretch.to),
						     segment->stream, (uint64_t)(segment - whole->segments.items) });
	return source;
}

void window_deinit(struct window *window)
{
	array_deinit(&window->source.segments);
}
