#include "model/event.h"

#include <string.h>

#include "base/arena.h"

const struct payload *payload_create(struct arena *arena, const void *bytes, size_t size)
{
	struct payload *payload = arena_allocate(arena, sizeof(*payload) + size);

	payload->size = size;
	if (size)
		memcpy(payload->bytes, bytes, size);
	return payload;
}

const struct payload *payload_of_text(struct arena *arena, const char *text)
{
	return payload_create(arena, text, strlen(text) + 1);
}

const char *event_kernel_name(const struct event *event)
{
	static const char *const changes[TASK_CHANGES] = { "linux:task-new", "linux:task-exit", "linux:task-name" };

	if (event->kind == EVENT_TASK)
		return changes[event->value];
	if (event->flags & SWITCH_BACK)
		return "linux:sched-in";
	return event->flags & SWITCH_PREEMPTED ? "linux:sched-out (pre-empted)" : "linux:sched-out";
}
