/* A function's histogram, from the digests, and its slowest calls, from the few segments that can hold them. */
#include <inttypes.h>

#include "views/web/readers.h"
#include "views/web/viewer.h"

enum { SLOWEST_CALLS = 20 };

struct slow_call {
	uint64_t duration;
	size_t segment;
	uint64_t end;
	uint32_t task, lane;
};

typedef ARRAY(struct slow_call) call_list;

struct searcher {
	struct reader *reader;
	struct group_cache cache;
	struct histogram histogram;
	uint64_t longest;
	call_list leads; /* for a segment, a call that none of its own comes before */
	call_list slowest; /* in order */
	char apart[64]; /* from the next worker's cache lines */
};

struct search {
	struct extract extract;
	const struct question *question;
	struct groups *groups;
	uint32_t group;
	struct searcher *searchers;
	const struct slow_call *leads; /* those that are being followed */
};

/* The slowest first. Nothing ties, so the answer does not depend on which worker read what. */
static int compare_calls(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return COMPARE(b->duration, a->duration)       ?:
		       COMPARE(a->segment, b->segment) ?:
		       COMPARE(a->end, b->end)	       ?:
							 COMPARE(a->lane, b->lane);
}

static bool is_slow(const call_list *slowest, const struct slow_call *call)
{
	return slowest->count < SLOWEST_CALLS || compare_calls(call, array_last(slowest)) < 0;
}

static void keep_if_slow(call_list *slowest, struct slow_call call)
{
	size_t place = slowest->count;

	if (!is_slow(slowest, &call))
		return;
	while (place && compare_calls(&call, &slowest->items[place - 1]) < 0)
		place--;
	array_insert(slowest, place, call);
	slowest->count = MIN(slowest->count, SLOWEST_CALLS);
}

static void add_bars(void *context, unsigned worker, size_t index)
{
	struct search *search = context;
	struct searcher *searcher = &search->searchers[worker];
	const struct question *question = search->question;
	struct packed rows = digest_rows(&search->extract.digests[index]);
	struct slow_call lead = { .segment = SIZE_MAX };
	struct digest_row row;
	struct bar bar;

	do {
		if (!digest_next_row(&rows, &row))
			return;
	} while (row.number != tree_row(NODE_FUNCTION, search->group));
	searcher->longest = MAX(searcher->longest, row.longest);
	for (size_t number; digest_next_bar(&row.bars, &number, &bar);) {
		array_extend(&searcher->histogram.buckets, (number + 1) * BUCKETS_A_BAR);
		for (size_t i = 0; i < BUCKETS_A_BAR; i++)
			searcher->histogram.buckets.items[number * BUCKETS_A_BAR + i] += bar.counts[i];
		if (bar.longest >= question->least && bar_least(number) <= question->most)
			lead = (struct slow_call){ MIN(bar.longest, question->most), .segment = index };
	}
	if (lead.segment == index)
		array_push(&searcher->leads, lead);
}

static void follow_lead(void *context, unsigned worker, size_t index)
{
	struct search *search = context;
	struct searcher *searcher = &search->searchers[worker];
	size_t segment = search->leads[index].segment;
	struct event events[EVENT_BATCH];
	uint32_t lane = LANE_CALLS;

	reader_restart(&searcher->reader, search->extract.source, segment);
	for (size_t count; (count = reader_read(searcher->reader, events, EVENT_BATCH));) {
		for (const struct event *event = events; event < events + count; event++) {
			lane += event->kind == EVENT_ENTER;
			lane -= event->kind == EVENT_EXIT;
			if (event->value >= search->question->least && event->value <= search->question->most &&
			    event->kind == EVENT_EXIT && !(event->flags & EVENT_PARTIAL) &&
			    group_of(search->groups, &searcher->cache, event->function) == search->group)
				keep_if_slow(&searcher->slowest, (struct slow_call){ event->value, segment, event->time,
										     event->task, lane });
		}
	}
}

/* Moves what the others have found to the first. */
static void pool(struct searcher *searchers)
{
	for (struct searcher *other = searchers + 1; other < searchers + parallel_workers(); other++) {
		histogram_merge(&searchers->histogram, &other->histogram);
		searchers->longest = MAX(searchers->longest, other->longest);
		array_for_each(lead, &other->leads)
			array_push(&searchers->leads, *lead);
		array_for_each(call, &other->slowest)
			keep_if_slow(&searchers->slowest, *call);
		histogram_deinit(&other->histogram);
		array_deinit(&other->leads);
		array_deinit(&other->slowest);
	}
}

/* Where whole bars are asked for, each lead is a real call's duration, and one round finds them all. */
static void follow_leads(struct search *search)
{
	struct searcher *first = search->searchers;

	array_sort(&first->leads, compare_calls);
	for (size_t at = 0; at < first->leads.count && is_slow(&first->slowest, &first->leads.items[at]);
	     at += SLOWEST_CALLS) {
		search->leads = &first->leads.items[at];
		parallel_for(MIN(first->leads.count - at, SLOWEST_CALLS), follow_lead, search);
		pool(first);
	}
}

static void append_found(const struct viewer *viewer, const struct searcher *found, struct buffer *out)
{
	const struct histogram *histogram = &found->histogram;

	buffer_printf(out, "{\"median\":%" PRIu64 ",\"p99\":%" PRIu64 ",\"bars\":[",
		      MIN(histogram_percentile(histogram, 50), found->longest),
		      MIN(histogram_percentile(histogram, 99), found->longest));
	for (size_t bar = 0, seen = 0; bar < histogram->buckets.count / BUCKETS_A_BAR; bar++) {
		uint64_t count = 0;

		for (size_t i = 0; i < BUCKETS_A_BAR; i++)
			count += histogram->buckets.items[bar * BUCKETS_A_BAR + i];
		seen += count;
		if (!seen)
			continue;
		json_separate(out);
		buffer_printf(out, "{\"least\":%" PRIu64 ",\"most\":%" PRIu64 ",\"count\":%" PRIu64 "}", bar_least(bar),
			      bar_least(bar + 1) - 1, count);
	}
	buffer_text(out, "],\"slowest\":[");
	array_for_each(call, &found->slowest) {
		json_separate(out);
		buffer_printf(out,
			      "{\"duration\":%" PRIu64 ",\"end\":%" PRIu64 ",\"task\":%" PRIu32 ",\"lane\":%" PRIu32
			      "}",
			      call->duration, viewer_elapsed(viewer, call->end), call->task, call->lane);
	}
	buffer_text(out, "]}");
}

void answer_durations(const struct viewer *viewer, const struct question *question, struct buffer *out)
{
	AUTO_FREE struct searcher *searchers = memory_allocate(parallel_workers(), sizeof(*searchers));
	struct search search = { .question = question, &viewer->ledger->groups.functions, .searchers = searchers };

	extract_init(&search.extract, viewer->ledger, question->stretch);
	if (question->function < viewer->view->source->catalog->function_count) {
		search.group = group_of(search.groups, &searchers->cache, (uint32_t)question->function);
		parallel_for(search.extract.source->segments.count, add_bars, &search);
		pool(searchers);
		follow_leads(&search);
	}
	append_found(viewer, searchers, out);
	histogram_deinit(&searchers->histogram);
	array_deinit(&searchers->leads);
	array_deinit(&searchers->slowest);
	for (struct searcher *searcher = searchers; searcher < searchers + parallel_workers(); searcher++) {
		reader_destroy(searcher->reader);
		group_cache_deinit(&searcher->cache);
	}
	extract_deinit(&search.extract);
}
