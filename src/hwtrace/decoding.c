#include "hwtrace/decoding.h"

#include "base/parallel.h"

/* Each has some megabytes of steps and caches, and beyond this many they would only wait for the synthesis. */
enum { MOST_WORKERS = 8 };

/* The steps of a queue that must wait, because another queue may yet have earlier ones. */
struct backlog {
	ARRAY(struct step) steps;
	size_t taken;
};

struct decoding {
	const struct decoder *decoder;
	const void *settings;
	struct synthesis *synthesis;
	chunk_list chunks;
	struct backlog *backlogs; /* by queue; NULL if the order of the chunks is enough */
	atomic_size_t next;

	pthread_mutex_t lock;
	pthread_cond_t turn_changed;
	size_t turn; /* the chunk whose worker may use the synthesis */
};

struct worker {
	struct decoding *decoding;
	size_t index;
	struct flow flow;
};

static uint64_t next_time(const struct backlog *backlog)
{
	return backlog->taken < backlog->steps.count ? backlog->steps.items[backlog->taken].time : UINT64_MAX;
}

/* Threads move between CPUs, so their calls nest only if the CPUs' steps are merged. */
static void merge_until(struct decoding *decoding, uint64_t horizon)
{
	size_t count = decoding->synthesis->trace->queues.all.count;

	for (;;) {
		struct backlog *first = NULL;
		uint64_t limit = horizon;

		for (struct backlog *backlog = decoding->backlogs; backlog < decoding->backlogs + count; backlog++) {
			if (backlog->taken == backlog->steps.count)
				continue;
			if (first)
				limit = MIN(limit, MAX(next_time(first), next_time(backlog)));
			if (!first || next_time(backlog) < next_time(first))
				first = backlog;
		}
		if (!first || next_time(first) > horizon)
			return;

		size_t begin = first->taken;
		while (first->taken < first->steps.count && next_time(first) <= limit)
			first->taken++;
		synthesis_take(decoding->synthesis, (uint32_t)(first - decoding->backlogs), first->steps.items + begin,
			       first->taken - begin);
	}
}

static void add_to_backlog(struct backlog *backlog, const struct step *steps, size_t count)
{
	size_t waiting = backlog->steps.count - backlog->taken;

	array_reserve(&backlog->steps, waiting + count + 1);
	if (backlog->taken)
		memmove(backlog->steps.items, backlog->steps.items + backlog->taken, waiting * sizeof(*steps));
	memcpy(backlog->steps.items + waiting, steps, count * sizeof(*steps));
	backlog->steps.count = waiting + count;
	backlog->taken = 0;
}

static void deliver(struct worker *worker, bool is_done)
{
	struct decoding *decoding = worker->decoding;
	struct flow *flow = &worker->flow;
	uint32_t queue = flow->chunk->span.queue;

	pthread_mutex_lock(&decoding->lock);
	while (decoding->turn != worker->index)
		pthread_cond_wait(&decoding->turn_changed, &decoding->lock);
	pthread_mutex_unlock(&decoding->lock);

	if (decoding->backlogs) {
		uint64_t horizon = worker->index + 1 < decoding->chunks.count ? flow->chunk[1].time : UINT64_MAX;

		add_to_backlog(&decoding->backlogs[queue], flow->steps, flow->count);
		merge_until(decoding, is_done ? horizon : MIN(horizon, flow->time));
	} else {
		synthesis_take(decoding->synthesis, queue, flow->steps, flow->count);
	}
	flow->count = 0;
	if (!is_done)
		return;
	pthread_mutex_lock(&decoding->lock);
	decoding->turn++;
	pthread_mutex_unlock(&decoding->lock);
	pthread_cond_broadcast(&decoding->turn_changed);
}

static void spill(struct flow *flow)
{
	deliver(CONTAINER_OF(flow, struct worker, flow), false);
}

static void work(void *context, unsigned number, size_t share)
{
	struct decoding *decoding = context;
	AUTO_FREE struct worker *worker = NEW(struct worker);
	struct flow *flow = &worker->flow;
	void *state = NULL;
	CLEANUP(queue_reader_deinit) struct queue_reader reader = { 0 };

	(void)number, (void)share;
	worker->decoding = decoding;
	flow->trace = decoding->synthesis->trace;
	flow->spill = spill;
	while ((worker->index = decoding->next++) < decoding->chunks.count) {
		const struct chunk *chunk = &decoding->chunks.items[worker->index];
		const struct span *span = &chunk->span;
		struct cursor bytes = queue_read(&flow->trace->queues.all.items[span->queue], span->position,
						 span->size + chunk->lookahead, &reader);

		flow_start(flow, chunk);
		if (span->follows_loss)
			flow_gap(flow, GAP_LOST, 0);
		decoding->decoder->decode(decoding->settings, &state, flow, bytes);
		if (span->ends_in_loss || cursor_left(&bytes) < span->size)
			flow_gap(flow, GAP_LOST, 0);
		flow_finish(flow);
		deliver(worker, true);
	}
	if (state)
		decoding->decoder->destroy_state(state);
}

static int compare_chunks(const void *left, const void *right)
{
	const struct chunk *a = left, *b = right;

	return COMPARE(a->time, b->time)		     ?:
		       COMPARE(a->span.queue, b->span.queue) ?:
							       COMPARE(a->span.position, b->span.position);
}

/* Whatever the times say, a queue's chunks stay in their order. */
static void plan(struct decoding *decoding, const struct trace *trace)
{
	chunk_list *chunks = &decoding->chunks;

	array_for_each(queue, &trace->queues.all) {
		size_t first = chunks->count;

		decoding->decoder->plan(decoding->settings, trace, queue, chunks);
		for (size_t i = first + 1; i < chunks->count; i++)
			chunks->items[i].time = MAX(chunks->items[i].time, chunks->items[i - 1].time);
	}
	array_sort(chunks, compare_chunks);
}

void decoding_run(const struct decoder *decoder, const void *settings, struct synthesis *synthesis)
{
	const struct trace *trace = synthesis->trace;
	size_t queues = trace->queues.all.count;
	struct decoding decoding = { decoder, settings, synthesis, .lock = PTHREAD_MUTEX_INITIALIZER,
				     .turn_changed = PTHREAD_COND_INITIALIZER };

	plan(&decoding, trace);
	if (trace->has_chunk_times && queues > 1 && trace->queues.all.items->cpu >= 0)
		decoding.backlogs = memory_allocate(queues, sizeof(*decoding.backlogs));
	parallel_for(MIN(decoding.chunks.count, MIN(parallel_workers(), MOST_WORKERS)), work, &decoding);
	for (size_t i = 0; decoding.backlogs && i < queues; i++)
		array_deinit(&decoding.backlogs[i].steps);
	free(decoding.backlogs);
	array_deinit(&decoding.chunks);
}
