#include "views/web/overview.h"

#include "views/web/readers.h"

/* A segment's sketch serves until the segment is this many pixels wide. */
enum { SKETCH_WIDTH = 32 };
/* Frames that two samples share are drawn across this many pixels between them, or a busy machine would shred them. */
enum { BRIDGE_WIDTH = 32 };

static uint64_t grain_of(const struct segment *segment)
{
	return (segment->end - segment->begin) / SKETCH_WIDTH + 1;
}

struct first_pass {
	struct overview *overview;
	struct ledger *ledger;
	struct progress *progress;
	struct surveyor *surveyors;
	pthread_mutex_t adding;
	atomic_size_t done;
};

struct surveyor {
	struct event_sink sink;
	struct first_pass *pass;
	struct reader *reader;
	struct digester digester;
};

static struct thread_overview *thread_with(struct overview *overview, uint32_t task, uint32_t lanes)
{
	array_extend(&overview->threads, (size_t)task + 1);

	struct thread_overview *thread = &overview->threads.items[task];
	thread->lanes = MAX(thread->lanes, MIN(lanes, LANE_LIMIT));
	return thread;
}

static void take_samples(struct first_pass *pass, const struct event *events, size_t count)
{
	struct call_tree *stacks = &pass->overview->stacks;

	pthread_mutex_lock(&pass->adding);
	for (const struct event *event = events; event < events + count; event++) {
		if (!measure_weight(&stacks->measure, event))
			continue;

		const struct sample_payload *sample = sample_of(event);
		struct thread_overview *thread = thread_with(pass->overview, event->task,
							     LANE_CALLS + MAX(sample->count, 1));
		uint32_t node = sample->count ? 0 : call_tree_child(stacks, 0, NODE_FUNCTION, event->function);

		for (uint32_t i = sample->count; i-- && sample->count - i <= LANE_LIMIT - LANE_CALLS;)
			node = call_tree_child(stacks, node, NODE_FUNCTION, sample->frames[i].function);
		array_push(&thread->samples, (struct stack_sample){ event->time, node });
	}
	pthread_mutex_unlock(&pass->adding);
}

static void take_events(struct event_sink *sink, const struct event *events, size_t count)
{
	struct surveyor *surveyor = CONTAINER_OF(sink, struct surveyor, sink);

	digester_add(&surveyor->digester, events, count);
	if (surveyor->pass->ledger->measure.of_samples)
		take_samples(surveyor->pass, events, count);
}

static void survey(void *context, unsigned worker, size_t index)
{
	struct first_pass *pass = context;
	struct surveyor *surveyor = &pass->surveyors[worker];
	struct overview *overview = pass->overview;
	struct source *source = overview->source;
	struct sketch sketch = { .grain = grain_of(&source->segments.items[index]), .to = UINT64_MAX };

	sketch_read(&sketch, reader_restart(&surveyor->reader, source, index), &surveyor->sink);
	overview->sketches[index] = sketch_finish(&sketch);
	ledger_enter(pass->ledger, index, digester_finish(&surveyor->digester));
	progress_report(pass->progress, ++pass->done, source->segments.count);
}

/* Of anything that starts with a time. */
static int compare_times(const void *first, const void *second)
{
	return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static void order_samples(struct thread_overview *thread)
{
	ARRAY(uint64_t) intervals = { 0 };

	array_sort(&thread->samples, compare_times);
	for (size_t i = 1; i < thread->samples.count; i++)
		array_push(&intervals, thread->samples.items[i].time - thread->samples.items[i - 1].time);
	array_sort(&intervals, compare_times);
	thread->interval = MAX(intervals.count ? intervals.items[(intervals.count - 1) / 2] : 0, 1);
	array_deinit(&intervals);
}

void overview_init(struct overview *overview, struct ledger *ledger, struct progress *progress)
{
	AUTO_FREE struct surveyor *surveyors = memory_allocate(parallel_workers(), sizeof(*surveyors));
	struct first_pass pass = { overview, ledger, progress, surveyors, .adding = PTHREAD_MUTEX_INITIALIZER };
	struct source *source = ledger->source;

	*overview = (struct overview){ source, .sketches = memory_allocate(source->segments.count, sizeof(span_list)) };
	call_tree_init(&overview->stacks, &ledger->measure);
	for (struct surveyor *surveyor = surveyors; surveyor < surveyors + parallel_workers(); surveyor++) {
		*surveyor = (struct surveyor){ { take_events }, .pass = &pass };
		digester_init(&surveyor->digester, &ledger->groups, &ledger->measure);
	}
	parallel_for(source->segments.count, survey, &pass);
	ledger_close(ledger);
	for (struct surveyor *surveyor = surveyors; surveyor < surveyors + parallel_workers(); surveyor++) {
		reader_destroy(surveyor->reader);
		digester_deinit(&surveyor->digester);
	}
	for (size_t i = 0; i < source->segments.count; i++)
		array_for_each(span, &overview->sketches[i])
			thread_with(overview, span->task, span->lane + 1U);
	array_for_each(thread, &overview->threads)
		order_samples(thread);
}

void overview_deinit(struct overview *overview)
{
	for (size_t i = 0; i < overview->source->segments.count; i++)
		array_deinit(&overview->sketches[i]);
	free(overview->sketches);
	array_for_each(thread, &overview->threads)
		array_deinit(&thread->samples);
	array_deinit(&overview->threads);
	call_tree_deinit(&overview->stacks);
}

struct drawing {
	const struct overview *overview;
	struct sketch blank;
	struct reader **readers;
	ARRAY(size_t) wide; /* the segments whose sketches are too coarse */
	span_list *finer; /* for each of those */
};

static void sketch_finely(void *context, unsigned worker, size_t index)
{
	struct drawing *drawing = context;
	struct sketch sketch = drawing->blank;

	sketch_read(&sketch,
		    reader_restart(&drawing->readers[worker], drawing->overview->source, drawing->wide.items[index]),
		    NULL);
	drawing->finer[index] = sketch_finish(&sketch);
}

/* Lengthens the frames in `open` that the sample shares, and puts its others in the place of the rest. */
static void draw_stack(struct sketch *sketch, const struct call_tree *stacks, uint32_t node, struct span sample,
		       struct span *open)
{
	uint32_t path[LANE_LIMIT - LANE_CALLS], depth = 0;
	bool is_shared = true;

	for (; node; node = stacks->nodes.items[node].parent)
		path[depth++] = stacks->nodes.items[node].subject;
	for (sample.lane = LANE_CALLS; sample.lane < LANE_LIMIT && (depth || open->count); sample.lane++, open++) {
		sample.count = depth > 0;
		sample.subject = depth ? path[--depth] : 0;
		is_shared &= sample.count && open->count && open->subject == sample.subject &&
			     open->end + BRIDGE_WIDTH * sketch->grain >= sample.begin;
		if (is_shared) {
			open->end = sample.end;
			continue;
		}
		if (open->count)
			sketch_add(sketch, open);
		*open = sample;
	}
}

/* Looks at one sample a pixel. */
static void draw_samples(struct sketch *sketch, const struct overview *overview, uint32_t task)
{
	const struct thread_overview *thread = &overview->threads.items[task];
	const struct stack_sample *samples = thread->samples.items;
	struct span open[LANE_LIMIT] = { 0 };
	size_t at = MAX(array_rank_by(&thread->samples, time, sketch->from), 1) - 1;

	while (at < thread->samples.count && samples[at].time <= sketch->to) {
		size_t next = MAX(array_rank_by(&thread->samples, time, samples[at].time + sketch->grain - 1), at + 1);
		uint64_t end = samples[next - 1].time + thread->interval;

		if (next < thread->samples.count && samples[next].time <= end + thread->interval)
			end = samples[next].time;
		draw_stack(sketch, &overview->stacks, samples[at].node,
			   (struct span){ samples[at].time, end, .task = task }, open);
		at = next;
	}
	draw_stack(sketch, &overview->stacks, 0, (struct span){ 0 }, open);
}

span_list overview_draw(const struct overview *overview, struct stretch stretch, uint64_t grain)
{
	const struct source *source = overview->source;
	struct sketch sketch = { grain, stretch.from, .to = stretch.to };
	struct drawing drawing = { overview, sketch, .readers = readers_create() };

	for (size_t i = 0; i < source->segments.count; i++)
		if (stretch_overlaps(stretch, &source->segments.items[i]) &&
		    grain_of(&source->segments.items[i]) > grain)
			array_push(&drawing.wide, i);
	drawing.finer = memory_allocate(drawing.wide.count, sizeof(span_list));
	parallel_for(drawing.wide.count, sketch_finely, &drawing);
	readers_destroy(drawing.readers);

	sketch.joins_parts = true;
	for (size_t i = 0, wide = 0; i < source->segments.count; i++) {
		bool is_wide = wide < drawing.wide.count && drawing.wide.items[wide] == i;
		const span_list *spans = is_wide ? &drawing.finer[wide++] : &overview->sketches[i];
		bool is_shown = stretch_overlaps(stretch, &source->segments.items[i]);

		/* Parts that are out of sight still say when a call began and ended. */
		array_for_each(span, spans)
			if (is_shown || span->began_earlier || span->goes_on)
				sketch_add(&sketch, span);
		if (is_wide)
			free(spans->items);
	}
	for (uint32_t task = 0; task < overview->threads.count; task++)
		if (overview->threads.items[task].samples.count)
			draw_samples(&sketch, overview, task);
	free(drawing.finer);
	array_deinit(&drawing.wide);
	return sketch_finish(&sketch);
}
