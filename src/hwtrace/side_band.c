#include "hwtrace/side_band.h"

struct turn {
	uint64_t cpu, begin;
	size_t sequence;
	struct thread_id thread;
	bool is_end;
};

static void read_rate(struct side_band *side_band, struct cursor in)
{
	struct tick_rate rate = { 0 };

	rate.shift = cursor_u64(&in);
	rate.multiplier = cursor_u64(&in);
	rate.zero = cursor_u64(&in);

	uint64_t start = cursor_u64(&in), mask = cursor_u64(&in);
	cursor_u8(&in); /* whether `zero` is valid */
	if (cursor_u8(&in)) {
		rate.short_start = start;
		rate.short_mask = mask;
	}
	if ((side_band->has_rate = rate.multiplier))
		side_band->rate = rate;
}

static void add_turn(struct side_band *side_band, const struct aux_note *note)
{
	struct turn turn = { (uint32_t)note->stamp.cpu, note->stamp.time, side_band->turns.count,
			     .thread = { note->stamp.pid, note->stamp.tid } };
	struct cursor in = note->record.body;

	if (note->record.type == PERF_RECORD_ITRACE_START) {
		turn.thread.pid = (int32_t)cursor_u32(&in);
		turn.thread.tid = (int32_t)cursor_u32(&in);
	} else {
		turn.is_end = note->record.misc & PERF_RECORD_MISC_SWITCH_OUT;
	}
	array_push(&side_band->turns, turn);
}

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->begin, b->begin) ?: COMPARE(a->sequence, b->sequence);
}

/*
 * The kernel turns tracing on before it writes that a thread has come in, and the trace's clock lags besides. So the
 * time after one thread has left belongs to the next.
 */
static void give_away_idle_time(struct side_band *side_band)
{
	for (size_t i = side_band->turns.count; i-- > 1;) {
		struct turn *turn = &side_band->turns.items[i - 1];

		if (turn->is_end && turn[1].cpu == turn->cpu && !turn[1].is_end)
			turn->thread = turn[1].thread;
	}
}

void side_band_init(struct side_band *side_band, const struct perfdata_file *file)
{
	*side_band = (struct side_band){ .rate.multiplier = 1 };
	array_for_each(note, &file->aux_notes) {
		uint32_t type = note->record.type;

		if (type == RECORD_TIME_CONV)
			read_rate(side_band, note->record.body);
		else if (type == PERF_RECORD_ITRACE_START || type == PERF_RECORD_SWITCH ||
			 type == PERF_RECORD_SWITCH_CPU_WIDE)
			add_turn(side_band, note);
	}
	array_sort(&side_band->turns, compare_turns);
	give_away_idle_time(side_band);
}

void side_band_deinit(struct side_band *side_band)
{
	array_deinit(&side_band->turns);
}

void side_band_find_thread(const struct side_band *side_band, int32_t cpu, uint64_t time, struct thread_id *thread)
{
	if (cpu < 0)
		return;

	size_t first = cpu ? array_rank_by(&side_band->turns, cpu, (uint64_t)cpu - 1) : 0;
	size_t count = array_rank_by(&side_band->turns, cpu, (uint64_t)cpu) - first;
	if (count) {
		const struct turn *own = side_band->turns.items + first;
		size_t begun = array_rank(own, count, sizeof(*own), offsetof(struct turn, begin), time);

		*thread = own[MAX(begun, 1) - 1].thread;
	}
}
