#include "views/text/replay.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "views/listing.h"
#include "views/text/columns.h"

/* Deeper calls are not indented further, and say their depth. */
enum { INDENT_LIMIT = 1024, LINE_ROOM = 160 };

#define PUT(at, literal) ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

struct open_call {
	uint32_t task, function, depth;
};

struct replay {
	const struct view *view;
	ARRAY(struct open_call) unfinished;
};

/* One thread's state while it formats. */
struct writer {
	const struct view *view;
	struct buffer *out;
	bool has_colour;
	uint32_t task;
	char task_column[32];
	size_t task_column_size;
};

static void set_task(struct writer *writer, uint32_t task)
{
	writer->task = task;
	writer->task_column_size = (size_t)snprintf(writer->task_column, sizeof(writer->task_column),
						    " [%6" PRId32 "] | ",
						    catalog_task(writer->view->source->catalog, task)->tid);
}

/* The columns and the indentation, with room for `size` bytes and a few words more. `timed` gives the duration. */
static inline char *begin_line(struct writer *writer, const struct event *event, const struct event *timed, size_t size)
{
	size_t indent = 2 * (size_t)MIN(event->depth, INDENT_LIMIT);
	char *at = buffer_reserve(writer->out, indent + size + LINE_ROOM);

	if (UNLIKELY(event->task != writer->task))
		set_task(writer, event->task);
	*at++ = ' ';
	at = timed ? duration_write(at, timed->value, writer->has_colour) : PUT(at, "          ");
	at = (char *)memcpy(at, writer->task_column, sizeof(writer->task_column)) + writer->task_column_size;
	at = (char *)memset(at, ' ', indent) + indent;
	return UNLIKELY(event->depth > INDENT_LIMIT) ? at + sprintf(at, "[%" PRIu32 "] ", event->depth) : at;
}

static inline void end_line(struct writer *writer, char *at, unsigned exit_flags)
{
	if (UNLIKELY(exit_flags & EVENT_UNWOUND))
		at = PUT(at, " /* unwound */");
	else if (UNLIKELY(exit_flags & EVENT_ESTIMATED))
		at = PUT(at, " /* return not seen */");
	*at++ = '\n';
	writer->out->size = (size_t)(at - writer->out->bytes);
}

/* With its `exit`, if it made no call. */
static inline void write_enter(struct writer *writer, const struct event *enter, const struct event *exit)
{
	const struct label *label = label_of(writer->view->labels, enter->function);
	char *at = mempcpy(begin_line(writer, enter, exit, label->printable_size), label->printable,
			   label->printable_size);

	end_line(writer, exit ? PUT(at, "();") : PUT(at, "() {"), exit ? exit->flags : 0);
}

static inline void write_exit(struct writer *writer, const struct event *exit)
{
	const struct label *label = label_of(writer->view->labels, exit->function);
	char *at = begin_line(writer, exit, exit, label->printable_size);

	at = writer->has_colour ? PUT(at, "}" COLOUR_GREY " /* ") : PUT(at, "} /* ");
	at = mempcpy(at, label->printable, label->printable_size);
	end_line(writer, writer->has_colour ? PUT(at, " */" COLOUR_RESET) : PUT(at, " */"), exit->flags);
}

static void describe(struct buffer *out, const struct event *event)
{
	if (event->kind == EVENT_STALL) {
		buffer_text(out, "tracelace: waited for the recorder");
	} else if (event->kind == EVENT_STACK && event->value) {
		buffer_printf(out, "on coroutine %" PRIu64, event->value);
	} else if (event->kind == EVENT_STACK) {
		buffer_text(out, "back on the thread's stack");
	} else if (event->kind == EVENT_GAP) {
		buffer_printf(out, "gap: %s events lost: ", event->value ? count_text(event->value).text : "some");
		name_append(out, event->payload->bytes);
	}
}

static void write_comment(struct writer *writer, const struct event *event)
{
	const char *colour = event->kind == EVENT_GAP ? COLOUR_RED : COLOUR_GREEN;
	char *at = begin_line(writer, event, event->kind == EVENT_STALL ? event : NULL, 0);

	writer->out->size = (size_t)(at - writer->out->bytes);
	buffer_printf(writer->out, "%s/* ", writer->has_colour ? colour : "");
	describe(writer->out, event);
	buffer_printf(writer->out, " */%s\n", writer->has_colour ? COLOUR_RESET : "");
}

static size_t format(const void *context, const struct event *events, size_t count, struct buffer *out)
{
	enum { NO_RETURN = EVENT_PAUSED | EVENT_UNFINISHED };
	const struct view *view = ((const struct replay *)context)->view;
	struct writer writer = { view, out, view->printer->has_colour, .task = UINT32_MAX };
	const struct event *event = events, *end = events + count;

	for (; event < end && out->size < LISTING_TEXT_LIMIT; event++) {
		if (!event_is_call(event)) {
			write_comment(&writer, event);
		} else if (event->flags & NO_RETURN) {
			continue;
		} else if (event->kind == EVENT_EXIT) {
			write_exit(&writer, event);
		} else if (event + 1 < end && event[1].kind == EVENT_EXIT && event[1].task == event->task &&
			   !(event[1].flags & NO_RETURN)) {
			write_enter(&writer, event, event + 1);
			event++;
		} else {
			write_enter(&writer, event, NULL);
		}
	}
	return (size_t)(event - events);
}

static void collect_unfinished(void *context, const struct event *events, size_t count)
{
	struct replay *replay = context;

	for (const struct event *event = events; event < events + count; event++)
		if (UNLIKELY(event->flags & EVENT_UNFINISHED))
			array_push(&replay->unfinished,
				   (struct open_call){ event->task, event->function, event->depth });
}

static void print_unfinished(const struct replay *replay, struct buffer *text)
{
	const struct view *view = replay->view;

	buffer_text(text, "\ntracelace stopped tracing with remaining functions\n"
			  "==================================================\n");
	array_for_each(call, &replay->unfinished) {
		if (call == replay->unfinished.items || call[-1].task != call->task)
			buffer_printf(text, "%stask: %" PRId32 "\n", call == replay->unfinished.items ? "" : "\n",
				      catalog_task(view->source->catalog, call->task)->tid);
		buffer_printf(text, "[%" PRIu32 "] %s\n", call->depth,
			      label_of(view->labels, call->function)->printable);
		if (text->size >= LISTING_TEXT_LIMIT && !view_print(view, text))
			return;
	}
	buffer_u8(text, '\n');
	view_print(view, text);
}

void replay_print(const struct view *view)
{
	struct replay replay = { .view = view };
	AUTO_BUFFER(text);

	buffer_text(&text, "# DURATION     TID     FUNCTION\n");
	if (view_print(view, &text) && listing_print(view, &(struct listing){ collect_unfinished, format, &replay }) &&
	    replay.unfinished.count)
		print_unfinished(&replay, &text);
	array_deinit(&replay.unfinished);
}
