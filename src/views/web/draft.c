#include "views/web/draft.h"

#include "views/web/readers.h"

enum { GLANCES = 512 };

struct glance {
	size_t segment;
	uint64_t end; /* of the last segment that it stands for */
	span_list spans; /* each from when its call began */
};

struct draft {
	struct source *source;
	struct reader **readers;
	ARRAY(struct glance) glances;
};

static void choose_segments(struct draft *draft, struct stretch stretch)
{
	const struct segment *segments = draft->source->segments.items;
	size_t shown = 0, since = 0;

	array_for_each(segment, &draft->source->segments)
		shown += stretch_overlaps(stretch, segment);
	array_for_each(segment, &draft->source->segments) {
		/* Nothing is open where a stream begins. */
		if (segment == segments || segment[-1].stream != segment->stream)
			since = 0;
		else if (stretch_overlaps(stretch, segment) && since++ % (shown / GLANCES + 1))
			array_last(&draft->glances)->end = segment->end;
		else if (stretch_overlaps(stretch, segment))
			array_push(&draft->glances,
				   (struct glance){ (size_t)(segment - segments), .end = segment->end });
	}
}

static void take_glance(void *context, unsigned worker, size_t index)
{
	struct draft *draft = context;
	struct glance *glance = &draft->glances.items[index];
	struct reader *reader = reader_restart(&draft->readers[worker], draft->source, glance->segment);
	struct event call;

	for (uint16_t lane = LANE_CALLS; lane < LANE_LIMIT && reader_read(reader, &call, 1) &&
					 call.kind == EVENT_ENTER && call.flags & EVENT_CARRIED;
	     lane++)
		array_push(&glance->spans,
			   (struct span){ call.time - MIN(call.value, call.time), glance->end, call.function, 1,
					  call.task, lane, .began_earlier = true, .goes_on = true });
}

span_list draft_draw(struct source *source, struct stretch stretch, uint64_t grain)
{
	struct draft draft = { source, .readers = readers_create() };
	struct sketch sketch = { grain, stretch.from, stretch.to, .joins_parts = true };

	choose_segments(&draft, stretch);
	parallel_for(draft.glances.count, take_glance, &draft);
	readers_destroy(draft.readers);
	array_for_each(glance, &draft.glances) {
		uint64_t now = source->segments.items[glance->segment].begin;
		uint64_t before = glance > draft.glances.items ? source->segments.items[glance[-1].segment].begin : 0;

		array_for_each(span, &glance->spans) {
			span->began_earlier = span->begin <= before;
			span->begin = now;
			sketch_add(&sketch, span);
		}
	}
	array_for_each(glance, &draft.glances)
		array_deinit(&glance->spans);
	array_deinit(&draft.glances);
	return sketch_finish(&sketch);
}
