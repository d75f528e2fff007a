#include "views/text/flat.h"

#include <inttypes.h>

#include "views/listing.h"
#include "views/text/events.h"

struct flat {
	const struct view *view;
	bool shows_outside_events;
	uint64_t lines;
};

static void write_event(void *context, const struct event *event, struct buffer *out)
{
	struct flat *flat = context;
	const struct view *view = flat->view;
	int32_t tid = catalog_task(view->source->catalog, event->task)->tid;

	if (event_is_call(event) ? event->flags & (EVENT_PAUSED | EVENT_UNFINISHED) :
				   !flat->shows_outside_events && event_is_outside(view->source, event))
		return;
	buffer_printf(out, "[%" PRIu64 "] ", flat->lines++);
	if (event_is_call(event)) {
		buffer_printf(out, "%s %" PRId32 "/%" PRIu32 ": ip (%s),",
			      event->kind == EVENT_ENTER ? "==>" : "<==", tid, event->depth,
			      label_of(view->labels, event->function)->printable);
	} else {
		buffer_printf(out, "!!! %" PRId32 ": ", tid);
		event_append_text(out, view, event);
	}
	buffer_printf(out, " time (%" PRIu64, event->time);
	if (event->kind == EVENT_EXIT)
		buffer_printf(out, ":%" PRIu64, event->value);
	buffer_text(out, ")\n");
}

void flat_print(const struct view *view, bool shows_outside_events)
{
	struct flat flat = { view, shows_outside_events, 0 };

	/* Where uftrace's titles would be. */
	if (view->printer->write(view->printer, "\n", 1))
		listing_print(view, &(struct listing){ .write = write_event, .context = &flat, .is_ordered = true });
}
