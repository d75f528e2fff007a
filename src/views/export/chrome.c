#include "views/export/chrome.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/listing.h"
#include "views/text/columns.h"
#include "views/text/events.h"
#include "views/text/values.h"

struct chrome {
	const struct view *view;
	bool shows_outside_events;
};

static void append_microseconds(struct buffer *out, uint64_t nanoseconds)
{
	buffer_decimal(out, nanoseconds / MICROSECOND);
	buffer_u8(out, '.');
	decimal_append(out, nanoseconds % MICROSECOND, 3, '0');
}

/* As in uftrace, a process's first thread goes without its ID. */
static void append_task(struct buffer *out, const struct task *task)
{
	buffer_text(out, ",\"pid\":");
	buffer_decimal(out, (uint32_t)task->pid);
	if (task->tid != task->pid) {
		buffer_text(out, ",\"tid\":");
		buffer_decimal(out, (uint32_t)task->tid);
	}
}

/* Up to the value of its name. The names of tasks come first, so a comma is always due. */
static void begin_record(const struct view *view, struct buffer *out, uint32_t task, uint64_t time, char phase)
{
	buffer_text(out, ",\n{\"ts\":");
	append_microseconds(out, time);
	buffer_text(out, ",\"ph\":\"");
	buffer_u8(out, (uint8_t)phase);
	buffer_u8(out, '"');
	append_task(out, catalog_task(view->source->catalog, task));
	buffer_text(out, ",\"name\":");
}

static void append_function(const struct view *view, struct buffer *out, uint32_t function)
{
	const struct label *label = label_of(view->labels, function);

	buffer_append(out, label->json + strlen("\"function\":"), label->json_name_size);
}

/* A call that is paused or unfinished ends there, as every span must. */
static void write_call(const struct view *view, const struct event *call, struct buffer *out)
{
	bool is_enter = call->kind == EVENT_ENTER;

	begin_record(view, out, call->task, call->time, is_enter ? 'B' : 'E');
	append_function(view, out, call->function);
	if (call->payload && call->payload->size) {
		AUTO_BUFFER(values);

		buffer_text(&values, is_enter ? "(" : "");
		values_append_text(&values, call);
		buffer_text(&values, is_enter ? ")" : "");
		buffer_text(out, is_enter ? ",\"args\":{\"arguments\":" : ",\"args\":{\"retval\":");
		text_append_json(out, buffer_terminated(&values));
		buffer_u8(out, '}');
	}
	buffer_u8(out, '}');
}

/* A wait is written whole when it ends, so that one which never does leaves no span open. */
static void write_wait(const struct view *view, const struct event *event, const char *name, struct buffer *out)
{
	if (!event->value)
		return;
	begin_record(view, out, event->task, event->time - MIN(event->value, event->time), 'B');
	buffer_printf(out, "\"%s\"}", name);
	begin_record(view, out, event->task, event->time, 'E');
	buffer_printf(out, "\"%s\"}", name);
}

static void write_sample(const struct view *view, const struct event *event, struct buffer *out)
{
	const struct sample_payload *sample = sample_of(event);

	begin_record(view, out, event->task, event->time, 'i');
	append_function(view, out, sample->count ? sample->frames[0].function : 0);
	buffer_text(out, ",\"cat\":\"sample\",\"s\":\"t\",\"args\":{\"event\":");
	text_append_json(out, sample_counter_name(view->source, event));
	buffer_printf(out, ",\"weight\":%" PRIu64 ",\"stack\":[", event->value);
	for (uint32_t i = 0; i < sample->count; i++) {
		buffer_text(out, i ? "," : "");
		append_function(view, out, sample->frames[i].function);
	}
	buffer_text(out, "]}}");
}

static void write_instant(const struct view *view, const struct event *event, struct buffer *out)
{
	AUTO_BUFFER(text);

	event_append_text(&text, view, event);
	begin_record(view, out, event->task, event->time, 'i');
	text_append_json(out, event->kind == EVENT_MARKER ? marker_name(event) :
			      event->kind == EVENT_GAP	  ? "gap" :
							    buffer_terminated(&text));
	buffer_printf(out, ",\"s\":\"%c\",\"args\":{\"text\":", event->task ? 't' : 'g');
	text_append_json(out, buffer_terminated(&text));
	buffer_text(out, "}}");
}

static void write_event(void *context, const struct event *event, struct buffer *out)
{
	const struct chrome *chrome = context;
	const struct view *view = chrome->view;

	if (event_is_call(event))
		write_call(view, event, out);
	else if (event->kind == EVENT_TASK || (!chrome->shows_outside_events && event_is_outside(view->source, event)))
		return;
	else if (event->kind == EVENT_SWITCH)
		write_wait(view, event, switch_span_name(event), out);
	else if (event->kind == EVENT_STALL)
		write_wait(view, event, "tracelace: waited for the recorder", out);
	else if (event->kind == EVENT_SAMPLE)
		write_sample(view, event, out);
	else
		write_instant(view, event, out);
}

static void write_name(struct buffer *out, const struct task *task, const char *what)
{
	AUTO_FREE char *name = string_format("[%" PRId32 "] %s", task->tid, task->name);

	buffer_text(out, out->bytes[out->size - 1] == '[' ? "\n{\"ts\":0,\"ph\":\"M\"" : ",\n{\"ts\":0,\"ph\":\"M\"");
	append_task(out, task);
	buffer_printf(out, ",\"name\":\"%s\",\"args\":{\"name\":", what);
	text_append_json(out, name);
	buffer_text(out, "}}");
}

static void write_names(struct buffer *out, struct catalog *catalog)
{
	for (uint32_t i = catalog->task_count > 1; i < catalog->task_count; i++) {
		const struct task *task = catalog_task(catalog, i);

		if (task->tid == task->pid)
			write_name(out, task, "process_name");
		write_name(out, task, "thread_name");
	}
}

static void write_fact(struct buffer *out, const struct source *source, const char *label, const char *key)
{
	array_for_each(fact, &source->summary.facts) {
		if (text_equal(fact->label, label)) {
			buffer_printf(out, ",\n\"%s\":", key);
			text_append_json(out, fact->value);
		}
	}
}

void chrome_print(const struct view *view, bool shows_outside_events)
{
	struct chrome chrome = { view, shows_outside_events };
	AUTO_BUFFER(text);

	buffer_text(&text, "{\"traceEvents\":[");
	write_names(&text, view->source->catalog);
	if (!view_print(view, &text) ||
	    !listing_print(view, &(struct listing){ .write = write_event, .context = &chrome }))
		return;
	buffer_text(&text,
		    "\n], \"displayTimeUnit\": \"ns\", \"metadata\": {\n\"version\":\"tracelace " TRACELACE_VERSION
		    "\"");
	write_fact(&text, view->source, "recorded on", "recorded_time");
	write_fact(&text, view->source, "cmdline", "command_line");
	buffer_text(&text, "\n} }\n");
	view_print(view, &text);
}
