#include "analysis/slowest.h"

#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"

enum { TYPICAL_CALLS = 16 };

struct ranked_call {
	uint64_t rank;
	struct call_place place;
};

/* Keeps the calls of the highest ranks. Others gather until there are as many again. */
struct shortlist {
	ARRAY(struct ranked_call) calls;
	uint64_t least_rank; /* that is still of interest */
};

enum verdict { UNKNOWN, WANTED, UNWANTED };

struct worker {
	struct reader *reader;
	ARRAY(enum verdict) verdicts; /* by function */
	struct shortlist slow;
	ARRAY(struct shortlist) by_bucket; /* the median is known only at the end, so each bucket keeps a few */
	struct histogram durations;
	uint64_t calls, shortest;
	bool has_switches;
	char apart[64]; /* from the next worker's cache lines */
};

struct job {
	struct source *source;
	struct labels *labels;
	const char *name;
	size_t count;
	struct progress *progress;
	struct worker *workers;
	atomic_size_t segments_done;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked_call *a = left, *b = right;

	return COMPARE(b->rank, a->rank)		     ?:
		       COMPARE(a->place.end, b->place.end)   ?:
		       COMPARE(a->place.task, b->place.task) ?:
							       COMPARE(a->place.depth, b->place.depth);
}

static void shortlist_trim(struct shortlist *list, size_t limit)
{
	array_sort(&list->calls, compare_ranks);
	if (list->calls.count > limit) {
		list->calls.count = limit;
		list->least_rank = array_last(&list->calls)->rank;
	}
}

static void shortlist_offer(struct shortlist *list, size_t limit, struct ranked_call call)
{
	if (call.rank < list->least_rank)
		return;
	array_push(&list->calls, call);
	if (list->calls.count == 2 * limit)
		shortlist_trim(list, limit);
}

static void shortlist_merge(struct shortlist *into, size_t limit, const struct shortlist *other)
{
	array_for_each(call, &other->calls)
		shortlist_offer(into, limit, *call);
}

static call_places shortlist_finish(struct shortlist *list, size_t limit)
{
	call_places places = { 0 };

	shortlist_trim(list, limit);
	array_for_each(call, &list->calls)
		array_push(&places, call->place);
	array_deinit(&list->calls);
	return places;
}

static bool is_named(const char *name, const char *wanted)
{
	size_t stem = name_stem_size(name);

	return text_equal(name, wanted) || (strncmp(name, wanted, stem) == 0 && !wanted[stem]);
}

static bool is_wanted(const struct job *job, struct worker *worker, uint32_t function)
{
	array_extend(&worker->verdicts, (size_t)function + 1);
	if (UNLIKELY(worker->verdicts.items[function] == UNKNOWN)) {
		bool matches = is_named(label_of(job->labels, function)->name, job->name) ||
			       is_named(catalog_function(job->source->catalog, function)->name, job->name);

		worker->verdicts.items[function] = matches ? WANTED : UNWANTED;
	}
	return worker->verdicts.items[function] == WANTED;
}

static void note_call(const struct job *job, struct worker *worker, const struct segment *stream,
		      const struct event *exit)
{
	struct call_place place = { stream, exit->time, exit->value, exit->function, exit->depth, exit->task };
	size_t bucket = histogram_bucket_of(exit->value);

	worker->shortest = worker->calls++ ? MIN(worker->shortest, exit->value) : exit->value;
	histogram_add(&worker->durations, exit->value);
	shortlist_offer(&worker->slow, job->count, (struct ranked_call){ exit->value, place });
	/* Ranking by a hash picks evenly from the whole run, and the same calls whichever worker reads what. */
	array_extend(&worker->by_bucket, bucket + 1);
	shortlist_offer(&worker->by_bucket.items[bucket], TYPICAL_CALLS,
			(struct ranked_call){ hash_bytes(&exit->time, sizeof(exit->time), exit->task), place });
}

static void search_segment(void *context, unsigned number, size_t index)
{
	struct job *job = context;
	struct worker *worker = &job->workers[number];
	const struct segment *segment = &job->source->segments.items[index], *stream = segment;
	struct event events[EVENT_BATCH];

	while (stream > job->source->segments.items && stream[-1].stream == segment->stream)
		stream--;
	worker->reader = worker->reader ?: reader_create(job->source);
	reader_start(worker->reader, segment);
	for (size_t count; (count = reader_read(worker->reader, events, EVENT_BATCH));) {
		for (const struct event *event = events; event < events + count; event++) {
			worker->has_switches |= event->kind == EVENT_SWITCH;
			if (event->kind == EVENT_EXIT && !(event->flags & EVENT_PARTIAL) &&
			    is_wanted(job, worker, event->function))
				note_call(job, worker, stream, event);
		}
	}
	progress_report(job->progress, ++job->segments_done, job->source->segments.count);
}

static void worker_deinit(struct worker *worker)
{
	reader_destroy(worker->reader);
	array_deinit(&worker->verdicts);
	array_deinit(&worker->slow.calls);
	array_for_each(list, &worker->by_bucket)
		array_deinit(&list->calls);
	array_deinit(&worker->by_bucket);
	histogram_deinit(&worker->durations);
}

void slowest_find(struct slowest *slowest, struct source *source, struct labels *labels, const char *name, size_t count,
		  struct progress *progress)
{
	AUTO_FREE struct worker *workers = memory_allocate(parallel_workers(), sizeof(*workers));
	struct job job = { source, labels, name, count, progress, workers, 0 };
	struct shortlist slow = { 0 }, typical = { 0 };

	parallel_for(source->segments.count, search_segment, &job);
	*slowest = (struct slowest){ .shortest = UINT64_MAX };
	for (struct worker *worker = workers; worker < workers + parallel_workers(); worker++) {
		histogram_merge(&slowest->durations, &worker->durations);
		slowest->calls += worker->calls;
		slowest->shortest = worker->calls ? MIN(slowest->shortest, worker->shortest) : slowest->shortest;
		slowest->has_switches |= worker->has_switches;
	}

	size_t median = histogram_bucket_of(histogram_percentile(&slowest->durations, 50));
	for (struct worker *worker = workers; worker < workers + parallel_workers(); worker++) {
		shortlist_merge(&slow, count, &worker->slow);
		if (median < worker->by_bucket.count)
			shortlist_merge(&typical, TYPICAL_CALLS, &worker->by_bucket.items[median]);
		worker_deinit(worker);
	}
	slowest->slow = shortlist_finish(&slow, count);
	slowest->typical = shortlist_finish(&typical, TYPICAL_CALLS);
	slowest->longest = slowest->slow.count ? slowest->slow.items->duration : 0;
}

void slowest_deinit(struct slowest *slowest)
{
	array_deinit(&slowest->slow);
	array_deinit(&slowest->typical);
	histogram_deinit(&slowest->durations);
}
