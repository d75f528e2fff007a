#include "base/file.h"
#include "formats/perfdata/file.h"

enum record_status perfdata_next_record(struct cursor *in, struct perf_record *record, uint64_t *size)
{
	struct cursor rest = *in;

	*size = sizeof(struct perf_event_header);
	if (cursor_left(in) < *size)
		return RECORD_IS_CUT;
	record->type = cursor_u32(&rest);
	record->misc = cursor_u16(&rest);
	*size = cursor_u16(&rest);
	if (UNLIKELY(record->type > RECORD_SIMPLEPERF_FIRST && record->type <= RECORD_SIMPLEPERF_DEBUG))
		*size |= (uint64_t)record->misc << 16;
	if (*size < sizeof(struct perf_event_header))
		return RECORD_IS_TOO_SMALL;
	if (*size > cursor_left(in))
		return RECORD_IS_CUT;
	record->body = rest;
	record->body.end = in->at += *size;
	return RECORD_IS_WHOLE;
}

static void add_entries(const struct perfdata_file *file, const struct perf_record *record, struct block_entry entry,
			struct block_contents *contents)
{
	const struct counter *counter = counters_owner_of(&file->counters, record);
	struct perf_sample sample;
	struct group_walk member;

	if (!perf_sample_parse(&counter->attr, record, &sample))
		return;
	if (file->history.has_times)
		entry.time = sample.stamp.time;
	entry.owner = entry.counter = (uint16_t)(counter - file->counters.all.items);
	entry.weight = sample.period;
	if (!group_walk_init(&member, &counter->attr, &sample)) {
		array_push(&contents->entries, entry);
		return;
	}
	while (group_walk_next(&member)) {
		counter = counters_find(&file->counters, member.id);
		if (counter && (entry.weight = group_walk_count(&member, &contents->values))) {
			entry.counter = (uint16_t)(counter - file->counters.all.items);
			array_push(&contents->entries, entry);
		}
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct block_entry *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->counter, b->counter);
}

static void sort_entries(struct block_contents *contents)
{
	for (size_t i = 1; i < contents->entries.count; i++) {
		if (contents->entries.items[i].time < contents->entries.items[i - 1].time) {
			array_sort(&contents->entries, compare_entries);
			return;
		}
	}
}

bool block_load(const struct perfdata_file *file, const struct block *block, struct block_contents *contents)
{
	contents->bytes.size = contents->entries.count = 0;
	if (!file_read_at(block->fd, buffer_reserve(&contents->bytes, block->size), block->size, block->offset))
		return false;
	contents->bytes.size = block->size;
	for (size_t i = block->first_prior; i < block->first_prior + block->prior_count; i++)
		map_put(&contents->values, file->priors.items[i].id, file->priors.items[i].value);

	struct cursor in = perfdata_cursor(file, &contents->bytes, 0);
	struct perf_record record;
	for (uint64_t offset = 0, size; perfdata_next_record(&in, &record, &size) == RECORD_IS_WHOLE; offset += size)
		if (record.type == PERF_RECORD_SAMPLE)
			add_entries(file, &record,
				    (struct block_entry){ .time = block->position + offset,
							  .offset = (uint32_t)offset },
				    contents);
	sort_entries(contents);
	return true;
}

void block_contents_deinit(struct block_contents *contents)
{
	buffer_deinit(&contents->bytes);
	array_deinit(&contents->entries);
	map_deinit(&contents->values);
}
