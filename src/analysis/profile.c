#include "analysis/profile.h"

#include "analysis/fragments.h"
#include "base/parallel.h"

struct tally {
	uint64_t since; /* when its outermost open call began; or the last sample that it was counted for */
	uint64_t open; /* how many of its calls are */
	struct totals totals;
};

struct frame {
	uint64_t self;
	uint32_t group, enter_flags;
};

struct worker {
	struct sums_sink sink;
	struct job *job;
	struct reader *reader;
	struct group_cache cache;
	ARRAY(struct tally) tallies; /* by group */
	ARRAY(struct frame) stack; /* frame 0 takes the time in which no call is open */
	uint64_t time;
	struct profile part; /* all but the rows */
	size_t turn; /* its segment's place in the order of time, and what it found there */
	ARRAY(struct fragment) fragments;
	char apart[64]; /* from the next worker's cache lines */
};

struct job {
	struct source *source;
	const struct profile_request *request;
	struct worker *workers;
	struct groups groups;
	atomic_size_t segments_done;

	ARRAY(const struct segment *) in_order;
	size_t taken;
	struct fragments fragments;
};

static inline struct tally *tally_of(struct worker *worker, uint32_t group)
{
	array_extend(&worker->tallies, (size_t)group + 1);
	return &worker->tallies.items[group];
}

static inline uint32_t group_for(struct worker *worker, uint32_t number)
{
	return group_of(&worker->job->groups, &worker->cache, number);
}

static inline void count_sample(struct worker *worker, uint32_t group, uint64_t weight)
{
	struct tally *tally = tally_of(worker, group);

	if (tally->since == worker->part.samples)
		return;
	tally->since = worker->part.samples;
	tally->totals.count++;
	tally->totals.total += weight;
}

static void add_sample(struct worker *worker, const struct event *event, uint64_t weight)
{
	const struct sample_payload *sample = sample_of(event);
	const struct sample_frame *frames = sample->frames;
	struct groups *groups = &worker->job->groups;
	bool by_task = grouping_is_of_tasks(groups->grouping);
	uint32_t top = by_task || !sample->count ?
			       group_for(worker, by_task ? event->task : event->function) :
			       group_of_line(groups, &worker->cache, frames->function, frames->line);

	worker->part.samples++;
	worker->part.weight += weight;
	count_sample(worker, top, weight);
	worker->tallies.items[top].totals.self += weight;
	worker->tallies.items[top].totals.self_samples++;
	for (uint32_t i = 1; !by_task && i < sample->count; i++)
		count_sample(worker, group_of_line(groups, &worker->cache, frames[i].function, frames[i].line), weight);
}

static void add_samples(struct worker *worker, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++) {
		uint64_t weight = measure_weight(&worker->job->request->measure, event);

		if (weight)
			add_sample(worker, event, weight);
		losses_note(&worker->part.losses, event);
	}
}

static inline void add_duration(struct totals *totals, uint64_t duration)
{
	spread_add(&totals->durations, duration);
	histogram_add(&totals->histogram, duration);
}

static void count_absence(struct worker *worker, uint32_t group, enum absence kind, uint64_t duration)
{
	struct totals *absence = &worker->part.absences[kind];

	tally_of(worker, group)->totals.off_cpu += duration;
	absence->count++;
	absence->total += duration;
	absence->self += duration;
	add_duration(absence, duration);
	spread_add(&absence->self_times, duration);
}

/* The time up to the switch has just been added to `top`, and is moved from there. */
static void add_absence(struct worker *worker, const struct event *event, struct frame *top)
{
	uint64_t duration = MIN(event->value, top->self);

	if (top->group) {
		top->self -= duration;
		count_absence(worker, top->group, absence_of(event), duration);
	} else if (grouping_is_of_tasks(worker->job->request->grouping)) {
		tally_of(worker, group_for(worker, event->task))->totals.off_cpu += event->value;
	} else if (worker->job->request->measure.goes_outside_calls) {
		count_absence(worker, 0, absence_of(event), event->value);
	}
}

static void add_other(struct worker *worker, const struct event *event, struct frame *top)
{
	losses_note(&worker->part.losses, event);
	if (event->kind == EVENT_SWITCH && event->flags & SWITCH_BACK)
		add_absence(worker, event, top);
	else if (event->kind == EVENT_STACK && worker->job->request->detail == DETAIL_SELF_TIMES)
		array_push(&worker->fragments, (struct fragment){ event->time, event->value, .task = event->task });
}

static inline void add_self_time(struct worker *worker, const struct event *exit, const struct frame *frame)
{
	/* Most of a deep stack only passes through a segment. */
	if (frame->enter_flags & exit->flags & EVENT_CARRIED && !frame->self)
		return;
	if ((frame->enter_flags | exit->flags) & EVENT_PARTIAL)
		array_push(&worker->fragments, (struct fragment){
						       .time = exit->time,
						       .value = frame->self,
						       .task = exit->task,
						       .group = frame->group,
						       .height = (uint32_t)(frame - worker->stack.items),
						       .depth = exit->depth,
						       .enter_flags = (uint8_t)frame->enter_flags,
						       .exit_flags = exit->flags,
					       });
	else
		spread_add(&worker->tallies.items[frame->group].totals.self_times, frame->self);
}

static void add_calls(struct worker *worker, const struct event *events, size_t count)
{
	const bool by_task = grouping_is_of_tasks(worker->job->request->grouping);
	const enum detail detail = worker->job->request->detail;

	array_reserve(&worker->stack, worker->stack.count + count);

	struct frame *top = array_last(&worker->stack);
	uint64_t time = worker->time;

	for (const struct event *event = events; event < events + count; event++) {
		top->self += event->time - time;
		time = event->time;
		if (event->kind == EVENT_ENTER) {
			uint32_t group = group_for(worker, by_task ? event->task : event->function);
			struct tally *tally = tally_of(worker, group);

			*++top = (struct frame){ 0, group, event->flags };
			tally->totals.count += !(event->flags & EVENT_PARTIAL);
			tally->since = tally->open++ ? tally->since : time;
		} else if (event->kind == EVENT_EXIT) {
			struct tally *tally = &worker->tallies.items[top->group];

			tally->totals.total += --tally->open ? 0 : time - tally->since;
			tally->totals.self += top->self;
			if (detail >= DETAIL_DURATIONS && !(event->flags & EVENT_PARTIAL))
				add_duration(&tally->totals, event->value);
			if (detail == DETAIL_SELF_TIMES)
				add_self_time(worker, event, top);
			top--;
		} else {
			add_other(worker, event, top);
		}
	}
	worker->stack.count = (size_t)(top - worker->stack.items) + 1;
	worker->time = time;
}

static uint32_t group_for_sums(struct sums_sink *sink, uint32_t function)
{
	return group_for(CONTAINER_OF(sink, struct worker, sink), function);
}

static void add_sums(struct sums_sink *sink, uint32_t group, const struct call_sums *sums)
{
	struct totals *totals = &tally_of(CONTAINER_OF(sink, struct worker, sink), group)->totals;

	totals->count += sums->calls;
	totals->total += sums->total;
	totals->self += sums->self;
}

static void add_absence_from_sums(struct sums_sink *sink, uint32_t group, bool is_preempted, uint64_t duration)
{
	struct worker *worker = CONTAINER_OF(sink, struct worker, sink);

	tally_of(worker, group)->totals.self -= duration;
	count_absence(worker, group, is_preempted ? ABSENCE_PREEMPTED : ABSENCE_SLEEPING, duration);
}

static bool add_quickly(const struct job *job, struct worker *worker)
{
	const struct profile_request *request = job->request;

	return job->source->operations->add_up && !request->measure.of_samples &&
	       !request->measure.goes_outside_calls && request->detail == DETAIL_SUMS &&
	       !grouping_is_of_tasks(request->grouping) &&
	       job->source->operations->add_up(worker->reader, &worker->sink);
}

static void add_segment(struct job *job, struct worker *worker, const struct segment *segment)
{
	struct event events[EVENT_BATCH];

	if (!worker->reader) {
		worker->sink = (struct sums_sink){ .group_of = group_for_sums,
						   .add = add_sums,
						   .add_absence = add_absence_from_sums };
		worker->job = job;
		worker->reader = reader_create(job->source);
		worker->reader->needs_no_values = true;
		array_extend(&worker->stack, 1);
	}
	reader_start(worker->reader, segment);
	if (!add_quickly(job, worker))
		for (size_t count; (count = reader_read(worker->reader, events, EVENT_BATCH));)
			(job->request->measure.of_samples ? add_samples : add_calls)(worker, events, count);
	progress_report(job->request->progress, ++job->segments_done, job->source->segments.count);
}

static void add_any_segment(void *context, unsigned worker, size_t index)
{
	struct job *job = context;

	add_segment(job, &job->workers[worker], &job->source->segments.items[index]);
}

static bool take_turn(void *context, unsigned worker)
{
	struct job *job = context;

	job->workers[worker].turn = job->taken;
	return job->taken++ < job->in_order.count;
}

static void add_segment_in_turn(void *context, unsigned worker)
{
	struct job *job = context;

	add_segment(job, &job->workers[worker], job->in_order.items[job->workers[worker].turn]);
}

static bool deliver_fragments(void *context, unsigned number)
{
	struct job *job = context;
	struct worker *worker = &job->workers[number];
	size_t next = worker->turn + 1;

	fragments_add(&job->fragments, worker->fragments.items, worker->fragments.count,
		      next < job->in_order.count ? job->in_order.items[next]->begin : UINT64_MAX);
	worker->fragments.count = 0;
	return true;
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *const *a = left, *const *b = right;

	return COMPARE((*a)->begin, (*b)->begin) ?: COMPARE(*a, *b);
}

static void add_segments_in_order(struct job *job)
{
	array_for_each(segment, &job->source->segments)
		array_push(&job->in_order, segment);
	array_sort(&job->in_order, compare_segments);
	parallel_pipeline(&(struct pipeline){ take_turn, add_segment_in_turn, deliver_fragments }, job);
	array_deinit(&job->in_order);
}

static void move_totals(struct totals *sum, struct totals *part)
{
	sum->count += part->count;
	sum->total += part->total;
	sum->self += part->self;
	sum->off_cpu += part->off_cpu;
	sum->self_samples += part->self_samples;
	spread_merge(&sum->durations, &part->durations);
	spread_merge(&sum->self_times, &part->self_times);
	histogram_merge(&sum->histogram, &part->histogram);
	histogram_deinit(&part->histogram);
}

static void collect(struct profile *profile, struct worker *worker)
{
	for (size_t group = 1; group < worker->tallies.count; group++)
		move_totals(&profile->rows.items[group - 1].totals, &worker->tallies.items[group].totals);
	for (size_t i = 0; i < ABSENCES; i++)
		move_totals(&profile->absences[i], &worker->part.absences[i]);
	profile->samples += worker->part.samples;
	profile->weight += worker->part.weight;
	losses_add(&profile->losses, worker->part.losses);
	reader_destroy(worker->reader);
	group_cache_deinit(&worker->cache);
	array_deinit(&worker->tallies);
	array_deinit(&worker->stack);
	array_deinit(&worker->fragments);
}

void profile_init(struct profile *profile, struct source *source, const struct profile_request *request)
{
	AUTO_FREE struct worker *workers = memory_allocate(parallel_workers(), sizeof(*workers));
	struct job job = { source, request, workers, .fragments.catalog = source->catalog };

	groups_init(&job.groups, request->grouping, request->labels);
	if (request->detail == DETAIL_SELF_TIMES)
		add_segments_in_order(&job);
	else
		parallel_for(source->segments.count, add_any_segment, &job);

	*profile = (struct profile){ 0 };
	array_extend(&job.fragments.by_group, job.groups.members.count);
	for (size_t group = 1; group < job.groups.members.count; group++)
		array_push(&profile->rows,
			   (struct profile_row){ job.groups.members.items[group],
						 { .self_times = job.fragments.by_group.items[group] } });
	for (unsigned i = 0; i < parallel_workers(); i++)
		collect(profile, &workers[i]);
	losses_complete(&profile->losses, source);
	fragments_deinit(&job.fragments);
	groups_deinit(&job.groups);
}

void profile_deinit(struct profile *profile)
{
	array_for_each(row, &profile->rows)
		histogram_deinit(&row->totals.histogram);
	for (size_t i = 0; i < ABSENCES; i++)
		histogram_deinit(&profile->absences[i].histogram);
	array_deinit(&profile->rows);
}
