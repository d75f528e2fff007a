#include "analysis/profile.h"

#include "base/map.h"
#include "base/parallel.h"

struct tally {
	struct totals totals;
	uint64_t since; /* when its outermost open call began */
	uint64_t open; /* how many of its calls are */
};

/* Tally 0 takes the time in which no call is open. Tally N is for row N - 1. */
struct worker {
	struct sums_sink sink;
	struct job *job;
	struct reader *reader;
	ARRAY(struct tally) tallies;
	ARRAY(uint32_t) tally_of; /* by function, or by task; 0 until it is looked up */
	ARRAY(uint32_t) stack; /* tallies, from 0 */
	uint64_t time, gaps, lost;
	char apart[64]; /* from the next worker's cache lines */
};

struct job {
	struct profile *profile;
	struct source *source;
	const struct profile_request *request;
	struct worker *workers;
	pthread_mutex_t naming;
	struct map tally_by_key;
	atomic_size_t segments_done;
};

static uint64_t key_of(const struct job *job, const struct event *event)
{
	struct catalog *catalog = job->source->catalog;

	if (job->request->grouping == GROUP_BY_THREAD)
		return event->task;

	uint64_t module = hash_string(catalog_module_name_of(catalog, event->function), 0);
	if (job->request->grouping == GROUP_BY_MODULE)
		return module;
	return hash_string(label_of(job->request->labels, event->function)->name, module);
}

static uint32_t look_up_tally(struct job *job, struct worker *worker, const struct event *event, uint32_t subject)
{
	uint64_t key = key_of(job, event);

	pthread_mutex_lock(&job->naming);
	uint32_t tally = (uint32_t)map_get(&job->tally_by_key, key);
	if (!tally) {
		array_push(&job->profile->rows,
			   (struct profile_row){ .function = event->function, .task = event->task });
		tally = (uint32_t)job->profile->rows.count;
		map_put(&job->tally_by_key, key, tally);
	}
	pthread_mutex_unlock(&job->naming);

	array_extend(&worker->tallies, tally + 1);
	array_extend(&worker->tally_of, subject + 1);
	return worker->tally_of.items[subject] = tally;
}

static void add_events(struct job *job, struct worker *worker, const struct event *events, size_t count)
{
	const bool by_thread = job->request->grouping == GROUP_BY_THREAD,
		   wants_durations = job->request->wants_durations;

	array_reserve(&worker->stack, worker->stack.count + count);

	uint32_t *top = array_last(&worker->stack);
	struct tally *tallies = worker->tallies.items, *current = &tallies[*top];
	uint64_t time = worker->time;

	for (const struct event *event = events; event < events + count; event++) {
		current->totals.self += event->time - time;
		time = event->time;
		if (event->kind == EVENT_ENTER) {
			uint32_t subject = by_thread ? event->task : event->function;

			if (UNLIKELY(subject >= worker->tally_of.count ||
				     !(*(top + 1) = worker->tally_of.items[subject]))) {
				*(top + 1) = look_up_tally(job, worker, event, subject);
				tallies = worker->tallies.items;
			}
			current = &tallies[*++top];
			current->totals.calls += !(event->flags & EVENT_PARTIAL);
			current->since = current->open++ ? current->since : time;
		} else if (event->kind == EVENT_EXIT) {
			current->totals.total += --current->open ? 0 : time - current->since;
			if (wants_durations && !(event->flags & EVENT_PARTIAL)) {
				current->totals.longest = MAX(current->totals.longest, event->value);
				histogram_add(&current->totals.durations, event->value);
			}
			current = &tallies[*--top];
		} else if (event->kind == EVENT_GAP) {
			worker->gaps++;
			worker->lost += event->value;
		}
	}
	worker->stack.count = (size_t)(top - worker->stack.items) + 1;
	worker->time = time;
}

static uint32_t group_of(struct sums_sink *sink, uint32_t function)
{
	struct worker *worker = CONTAINER_OF(sink, struct worker, sink);

	return look_up_tally(worker->job, worker, &(struct event){ .function = function }, function);
}

static void add_sums(struct sums_sink *sink, uint32_t tally, const struct call_sums *sums)
{
	struct totals *totals = &CONTAINER_OF(sink, struct worker, sink)->tallies.items[tally].totals;

	totals->calls += sums->calls;
	totals->total += sums->total;
	totals->self += sums->self;
}

static bool add_quickly(const struct job *job, struct worker *worker)
{
	return job->source->operations->add_up && job->request->grouping != GROUP_BY_THREAD &&
	       !job->request->wants_durations && job->source->operations->add_up(worker->reader, &worker->sink);
}

static void add_segment(void *context, unsigned number, size_t index)
{
	struct job *job = context;
	struct worker *worker = &job->workers[number];
	struct event events[EVENT_BATCH];

	if (!worker->reader) {
		worker->sink = (struct sums_sink){ group_of, add_sums };
		worker->job = job;
		worker->reader = reader_create(job->source);
		array_extend(&worker->tallies, 1);
		array_extend(&worker->stack, 1);
	}
	reader_start(worker->reader, &job->source->segments.items[index]);
	if (!add_quickly(job, worker))
		for (size_t count; (count = reader_read(worker->reader, events, EVENT_BATCH));)
			add_events(job, worker, events, count);
	progress_report(job->request->progress, ++job->segments_done, job->source->segments.count);
}

static void collect(struct profile *profile, struct worker *worker)
{
	for (size_t i = 1; i < worker->tallies.count; i++) {
		struct totals *sum = &profile->rows.items[i - 1].totals, *part = &worker->tallies.items[i].totals;

		sum->calls += part->calls;
		sum->total += part->total;
		sum->self += part->self;
		sum->longest = MAX(sum->longest, part->longest);
		histogram_merge(&sum->durations, &part->durations);
		histogram_deinit(&part->durations);
	}
	profile->gaps += worker->gaps;
	profile->lost += worker->lost;
	reader_destroy(worker->reader);
	array_deinit(&worker->tallies);
	array_deinit(&worker->tally_of);
	array_deinit(&worker->stack);
}

void profile_init(struct profile *profile, struct source *source, const struct profile_request *request)
{
	AUTO_FREE struct worker *workers = memory_allocate(parallel_workers(), sizeof(*workers));
	struct job job = { profile, source, request, workers, .naming = PTHREAD_MUTEX_INITIALIZER };

	*profile = (struct profile){ 0 };
	parallel_for(source->segments.count, add_segment, &job);
	for (unsigned i = 0; i < parallel_workers(); i++)
		collect(profile, &workers[i]);
	map_deinit(&job.tally_by_key);
}

void profile_deinit(struct profile *profile)
{
	array_for_each(row, &profile->rows)
		histogram_deinit(&row->totals.durations);
	array_deinit(&profile->rows);
}
