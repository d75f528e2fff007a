#include "formats/uftrace/stretches.h"

#include "base/file.h"
#include "base/parallel.h"
#include "formats/uftrace/payloads.h"

enum {
	FEWEST_STRETCHES = 64, /* less than this is walked sooner than threads start */
	OVERHANG = 1024, /* of a last record, and the one after it */
	CALLEE_SLOTS = 1024,
};

/* What one worker has found at addresses, which holds until a library is next loaded. */
struct callees {
	uint64_t until;
	struct {
		uint64_t address;
		const struct callee *callee;
	} slots[CALLEE_SLOTS];
};

struct search {
	stretch_list *stretches;
	struct folder *folder;
	const struct program *program;
	int fd;
	struct callees *callees; /* by worker */
};

static inline const struct callee *find_callee(const struct search *search, struct callees *callees,
					       struct record record)
{
	uint64_t address = record.word >> ADDRESS_SHIFT;
	size_t slot = address_slot(address, CALLEE_SLOTS);

	if (UNLIKELY(callees->slots[slot].address != address)) {
		callees->slots[slot].address = address;
		callees->slots[slot].callee = images_find_named_callee(search->folder, search->program, address,
								       record.time);
	}
	return callees->slots[slot].callee;
}

/* Reads from `at`, and counts offsets from `bytes`. Returns whether the stretch is plain. */
static bool pair_up(const struct search *search, struct callees *callees, const char *bytes, const char *at,
		    struct stretch *stretch)
{
	const char *const end = bytes + STRETCH_SIZE, *const last = end + OVERHANG - RECORD_SIZE;
	struct record first = record_at(at), open[LEVELS];
	int32_t level = (int32_t)(first.word >> LEVEL_SHIFT & (LEVELS - 1)) -
			((first.word & TYPE_MASK) == RECORD_ENTRY);
	uint64_t time = first.time;
	uint32_t count = 0, records = 0;

	*stretch = (struct stretch){ .begin = (uint64_t)(at - bytes), .first_time = time, .first_level = level };
	for (; at < end; records++) {
		struct record record = record_at(at);
		bool has_payload = record.word & HAS_PAYLOAD;

		record.word &= ~(uint64_t)HAS_PAYLOAD;
		if (UNLIKELY(record.time < time || record.time >= callees->until))
			return false;
		if ((uint16_t)record.word == plain_bits(RECORD_ENTRY, level + 1) && LIKELY(level < LEVELS - 2)) {
			open[count++] = record;
			level++;
		} else if (LIKELY(count && record.word == (open[count - 1].word | RECORD_EXIT))) {
			count--;
			level--;
		} else if (!count && level >= 0 && (uint16_t)record.word == plain_bits(RECORD_EXIT, level--)) {
			array_push(&stretch->unpaired, record);
		} else {
			return false;
		}
		time = record.time;

		const struct callee *callee = has_payload ? find_callee(search, callees, record) : NULL;
		if (!has_payload)
			at += RECORD_SIZE;
		else if (!callee || !(at = payload_skip(callee, at, last)))
			return false;
	}
	stretch->end = (uint64_t)(at - bytes);
	stretch->records = records;
	stretch->last_time = time;
	stretch->exits = stretch->unpaired.count;
	for (uint32_t i = 0; i < count; i++)
		array_push(&stretch->unpaired, open[i]);
	return true;
}

static void look_through(void *context, unsigned worker, size_t index)
{
	const struct search *search = context;
	struct stretch *stretch = &search->stretches->items[index];
	struct callees *callees = &search->callees[worker];
	char bytes[STRETCH_SIZE + OVERHANG];
	int tries = 3;

	if (!file_read_at(search->fd, bytes, sizeof(bytes), index * STRETCH_SIZE))
		return;
	/* It may begin inside a payload, parts of which can look like a record. */
	for (const char *at = bytes; tries && at < bytes + OVERHANG; at += sizeof(uint64_t)) {
		if ((record_at(at).word & MAGIC_MASK) != MAGIC)
			continue;

		uint64_t until = images_next_change(search->program, record_at(at).time);
		if (until != callees->until)
			*callees = (struct callees){ .until = until };
		if (pair_up(search, callees, bytes, at, stretch)) {
			stretch->is_plain = true;
			stretch->begin += index * STRETCH_SIZE;
			stretch->end += index * STRETCH_SIZE;
			return;
		}
		array_deinit(&stretch->unpaired);
		tries--;
	}
}

void stretches_find(stretch_list *stretches, struct folder *folder, const struct strand *strand, int fd)
{
	if (strand->file_size / STRETCH_SIZE < FEWEST_STRETCHES)
		return;

	AUTO_FREE struct callees *callees = memory_allocate(parallel_workers(), sizeof(*callees));
	array_extend(stretches, (strand->file_size - OVERHANG) / STRETCH_SIZE);
	parallel_for(stretches->count, look_through,
		     &(struct search){ stretches, folder, strand->program, fd, callees });
}

void stretches_deinit(stretch_list *stretches)
{
	array_for_each(stretch, stretches)
		array_deinit(&stretch->unpaired);
	array_deinit(stretches);
}
