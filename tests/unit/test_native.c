#include <sys/mman.h>

#include "analysis/profile.h"
#include "analysis/timeline.h"
#include "base/text.h"
#include "formats/native/encoder.h"
#include "formats/native/native.h"
#include "unit.h"

/* More functions than have a short code. */
enum { FUNCTIONS = 40000, EVENTS = 300000, DEEPEST = 200 };

struct trace {
	ARRAY(struct event) events;
	struct source *source;
};

static struct event random_event(uint64_t *seed, const struct event *stack, size_t depth, uint64_t time, bool may_enter)
{
	static const uint8_t exit_flags[16] = { EVENT_UNWOUND, EVENT_ESTIMATED, EVENT_PAUSED };
	static const uint8_t enter_flags[16] = { EVENT_TAIL, EVENT_TAIL, EVENT_ROOT, EVENT_PAUSED };
	struct event event = { .time = time, .task = 1, .cpu = CPU_UNKNOWN, .kind = EVENT_ENTER };

	if (depth && (!may_enter || random_below(seed, 2))) {
		event = stack[depth - 1];
		event.value += time - event.time;
		event.time = time;
		event.kind = EVENT_EXIT;
		event.flags = exit_flags[random_below(seed, 16)];
		return event;
	}
	event.function = 1 + (uint32_t)random_below(seed, random_below(seed, 4) ? FUNCTIONS : 5);
	event.flags = enter_flags[random_below(seed, 16)];
	event.value = event.flags & EVENT_PAUSED ? random_below(seed, 1000) : 0;
	event.depth = depth && !(event.flags & EVENT_ROOT) ? stack[depth - 1].depth + 1 : 0;
	return event;
}

static void generate(struct trace *trace)
{
	struct event stack[DEEPEST];
	uint64_t seed = 7, time = 1000;

	for (size_t depth = 0; depth || trace->events.count < EVENTS;) {
		time += random_below(&seed, random_below(&seed, 50) ? 40 : 100000);

		struct event event = random_event(&seed, stack, depth, time,
						  depth < DEEPEST && trace->events.count < EVENTS);
		if (event.kind == EVENT_ENTER)
			stack[depth++] = event;
		else
			depth--;
		array_push(&trace->events, event);
	}
}

/* Function N is named "N". */
static int write_and_open(void **state)
{
	struct trace *trace = *state = NEW(struct trace);
	struct catalog *catalog = catalog_create();
	int fd = memfd_create("trace", 0);
	struct writer *writer = writer_create(fd, catalog);
	struct encoder *encoder = encoder_create(writer, catalog_add_task(catalog, &(struct task){ .tid = 5 }));

	for (int i = 1; i <= FUNCTIONS; i++) {
		AUTO_FREE char *name = string_format("%d", i);

		catalog_add_function(catalog, &(struct function){ .name = name });
	}
	generate(trace);
	writer_put_task(writer, 1);
	encoder_sink(encoder)->take(encoder_sink(encoder), trace->events.items, trace->events.count);
	encoder_destroy(encoder);
	writer_finish(writer);
	writer_destroy(writer);
	catalog_destroy(catalog);
	return native_open(fd, "trace", NULL, &trace->source) != NULL;
}

static int close_trace(void **state)
{
	struct trace *trace = *state;

	source_destroy(trace->source);
	array_deinit(&trace->events);
	free(trace);
	return 0;
}

static uint32_t number_of(const struct trace *trace, uint32_t function)
{
	return (uint32_t)strtoul(catalog_function(trace->source->catalog, function)->name, NULL, 10);
}

TEST(random_events_read_back_as_they_were_written)
{
	struct trace *trace = *state;
	struct timeline *timeline = timeline_create(trace->source, 0);
	struct arena payloads = { 0 };
	struct event event;

	assert_true(trace->source->summary.complete && trace->source->segments.count > 2);
	array_for_each(written, &trace->events) {
		assert_int_equal(timeline_read(timeline, &event, 1, &payloads), 1);
		event.function = number_of(trace, event.function);
		assert_memory_equal(&event, written, sizeof(event));
	}
	assert_int_equal(timeline_read(timeline, &event, 1, &payloads), 0);
	timeline_destroy(timeline);
}

static void add_up_plainly(const struct trace *trace, struct call_sums *sums)
{
	AUTO_FREE uint32_t *open = memory_allocate(FUNCTIONS + 1, sizeof(*open));
	uint32_t stack[DEEPEST + 1] = { 0 }, depth = 0;
	uint64_t time = 0;

	array_for_each(event, &trace->events) {
		sums[stack[depth]].self += event->time - time;
		time = event->time;
		if (event->kind == EVENT_ENTER) {
			stack[++depth] = event->function;
			sums[event->function].calls += !(event->flags & EVENT_PAUSED);
			sums[event->function].total -= open[event->function]++ ? 0 : time;
		} else if (depth) {
			depth--;
			sums[event->function].total += --open[event->function] ? 0 : time;
		}
	}
}

TEST(segments_add_up_to_the_whole_by_either_path)
{
	struct trace *trace = *state;
	AUTO_FREE struct call_sums *sums = memory_allocate(FUNCTIONS + 1, sizeof(*sums));
	struct profile_request request = { .labels = labels_create(trace->source->catalog, DEMANGLE_NONE) };

	add_up_plainly(trace, sums);
	for (int round = 0; round < 2; round++, request.detail = DETAIL_DURATIONS) {
		struct profile profile;

		profile_init(&profile, trace->source, &request);
		assert_true(profile.rows.count > SHORT_FUNCTION_LIMIT);
		array_for_each(row, &profile.rows) {
			const struct call_sums *wanted = &sums[number_of(trace, row->member.function)];

			assert_int_equal(row->totals.count, wanted->calls);
			assert_int_equal(row->totals.total, wanted->total);
			assert_int_equal(row->totals.self, wanted->self);
		}
		profile_deinit(&profile);
	}
	labels_destroy(request.labels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_events_read_back_as_they_were_written),
		cmocka_unit_test(segments_add_up_to_the_whole_by_either_path),
	};

	return cmocka_run_group_tests(tests, write_and_open, close_trace);
}
