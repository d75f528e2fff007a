#include "hwtrace/absences.h"

struct absence_events {
	uint64_t task;
	struct event *out, *back;
};

static int compare_absences(const void *left, const void *right)
{
	const struct absence_events *a = left, *b = right;

	return COMPARE(a->task, b->task) ?: COMPARE(a->out, b->out);
}

void absences_init(struct absences *absences, struct history *history)
{
	CLEANUP(map_deinit) struct map outs = { 0 };

	array_for_each(event, &history->events) {
		if (event->kind != EVENT_SWITCH || !event->task)
			continue;

		struct event *out = map_get_pointer(&outs, event->task);
		if (out && (event->flags & SWITCH_BACK))
			array_push(&absences->all, (struct absence_events){ event->task, out, event });
		map_put_pointer(&outs, event->task, event->flags & SWITCH_BACK ? NULL : event);
	}
	array_sort(&absences->all, compare_absences);
}

void absences_deinit(struct absences *absences)
{
	array_deinit(&absences->all);
}

static void move(struct spool_stream *stream, struct event *event)
{
	uint64_t before = stream->time;

	stream->time = MAX(before, event->time);
	stream->cpu = event->cpu;
	event->value = MIN(event->value, stream->time - before);
	spool_add(stream, event);
	event->kind = EVENT_MOVED;
}

void absences_move(const struct absences *absences, struct spool_stream *stream, size_t *taken, uint64_t time)
{
	size_t first = stream->task ? array_rank_by(&absences->all, task, stream->task - 1) : absences->all.count;

	for (; first + *taken < absences->all.count; ++*taken) {
		const struct absence_events *absence = &absences->all.items[first + *taken];

		if (absence->task != stream->task || absence->out->time > time)
			return;
		if (stream->stack.count && absence->out->kind == EVENT_SWITCH) {
			move(stream, absence->out);
			move(stream, absence->back);
		}
	}
}
