#include "hwtrace/queues.h"

#include <inttypes.h>

#include "base/file.h"

enum {
	/* An AUXTRACE record's data is padded to a multiple of this. */
	ALIGNMENT = 8,
	/* So much of a snapshot's end must come again in the next for the two to be joined. */
	OVERLAP_PROOF = 256,
	SEARCH_WINDOW = 1 << 20,
	/* A span may be read whole, so one that no record bounds grows no further than this. */
	UNANNOUNCED_LIMIT = 16 << 20,
	AUX_FLAG_UNFORMATTED = 0x100,
};

/* What is used of one buffer. */
struct extent {
	uint64_t position;
	struct aux_buffer buffer;
	bool follows_loss;
};

/* An AUX record. */
struct announcement {
	uint64_t end, begin; /* in the ring */
	uint64_t flags;
	const struct perf_stamp *stamp;
};

typedef ARRAY(struct announcement) announcements;

/* How many of the first bytes of `next` repeat the end of `last`, whose padding is then dropped. */
static uint64_t find_overlap(struct aux_buffer *last, const struct aux_buffer *next)
{
	uint8_t tail[OVERLAP_PROOF];
	size_t size = MIN(last->size, sizeof(tail)), padding = 0;
	AUTO_FREE uint8_t *window = memory_allocate(SEARCH_WINDOW + sizeof(tail), 1);

	if (size < 2 * ALIGNMENT || !file_read_at(last->fd, tail, size, last->offset + last->size - size))
		return 0;
	while (padding < ALIGNMENT - 1 && !tail[size - 1 - padding])
		padding++;
	for (uint64_t at = 0; at < MIN(next->size, last->size); at += SEARCH_WINDOW) {
		size_t got = MIN(next->size - at, SEARCH_WINDOW + sizeof(tail));
		const uint8_t *found = file_read_at(next->fd, window, got, next->offset + at) ?
					       memmem(window, got, tail, size - padding) :
					       NULL;

		if (found) {
			last->size -= padding;
			return at + (uint64_t)(found - window) + size - padding;
		}
	}
	return 0;
}

/* Trims the two so that one goes on where the other ends. False if something is missing between them. */
static bool join(struct aux_buffer *last, struct aux_buffer *next, bool has_snapshots)
{
	uint64_t distance = next->ring_offset - last->ring_offset, repeated;

	if (distance <= last->size && last->size - distance < ALIGNMENT) {
		last->size = distance;
		return true;
	}
	if (has_snapshots)
		repeated = find_overlap(last, next);
	else
		repeated = distance && distance < last->size ? MIN(last->size - distance, next->size) : 0;
	next->offset += repeated;
	next->ring_offset += repeated;
	next->size -= repeated;
	return repeated || (!has_snapshots && !distance);
}

static struct error *add_buffer(struct queue *queue, struct aux_buffer buffer, bool has_snapshots)
{
	struct extent extent = { 0 };

	if (buffer.cpu != queue->cpu || buffer.tid != queue->tid)
		return error_new("the trace data at offset %#" PRIx64 " is of CPU %" PRId32 " and thread %" PRId32
				 ", but its queue, %" PRIu32 ", is of CPU %" PRId32 " and thread %" PRId32,
				 buffer.offset, buffer.cpu, buffer.tid, buffer.queue, queue->cpu, queue->tid);
	if (queue->extents.count) {
		struct extent *last = array_last(&queue->extents);

		extent.follows_loss = !join(&last->buffer, &buffer, has_snapshots);
		extent.position = last->position + last->buffer.size;
	}
	extent.buffer = buffer;
	queue->size = extent.position + buffer.size;
	if (buffer.size)
		array_push(&queue->extents, extent);
	return NULL;
}

static int compare_announcements(const void *left, const void *right)
{
	const struct announcement *a = left, *b = right;

	return COMPARE(a->end, b->end) ?: COMPARE(a->begin, b->begin);
}

static void find_announcements(const struct queue *queue, const struct perfdata_file *file, announcements *found)
{
	found->count = 0;
	array_for_each(note, &file->aux_notes) {
		if (note->record.type != PERF_RECORD_AUX ||
		    (queue->cpu >= 0 ? note->stamp.cpu != queue->cpu : note->stamp.tid != queue->tid))
			continue;

		struct cursor in = note->record.body;
		uint64_t begin = cursor_u64(&in), size = cursor_u64(&in), flags = cursor_u64(&in);
		if (size || (flags & PERF_AUX_FLAG_TRUNCATED))
			array_push(found, (struct announcement){ begin + size, begin, flags, &note->stamp });
	}
	array_sort(found, compare_announcements);
}

/* Takes the span's size and all that the kernel said of it from the record that covers `ring_offset`, if any does. */
static void describe(struct span *span, const announcements *all, uint64_t ring_offset, bool has_snapshots)
{
	size_t rank = has_snapshots ? 0 : array_rank_by(all, end, ring_offset);

	if (!all->count)
		return;

	const struct announcement *record = &all->items[MIN(rank, all->count - 1)];
	span->is_unformatted = record->flags & AUX_FLAG_UNFORMATTED;
	if (has_snapshots || rank == all->count)
		return;
	if (record->begin > ring_offset) {
		span->size = MIN(span->size, record->begin - ring_offset);
		return;
	}
	span->size = MIN(span->size, record->end - ring_offset);
	span->written = record->stamp->time;
	if (record->stamp->tid >= 0)
		span->thread = (struct thread_id){ record->stamp->pid, record->stamp->tid };
	for (; record < all->items + all->count && record->end == ring_offset + span->size; record++)
		span->ends_in_loss |= record->flags & PERF_AUX_FLAG_TRUNCATED;
}

/* One record's data may have been saved in two goes. False if the next buffer's first span is not more of the same. */
static bool extend(struct span *last, const struct span *next)
{
	if (next->follows_loss || last->ends_in_loss || last->written != next->written ||
	    (last->written == UINT64_MAX && last->size > UNANNOUNCED_LIMIT))
		return false;
	last->size += next->size;
	last->ends_in_loss = next->ends_in_loss;
	return true;
}

static void add_spans(struct queue *queue, const announcements *all, bool has_snapshots)
{
	array_for_each(extent, &queue->extents) {
		for (uint64_t done = 0; done < extent->buffer.size;) {
			struct span span = { queue->number,
					     extent->position + done,
					     extent->buffer.size - done,
					     extent->buffer.reference,
					     UINT64_MAX,
					     { -1, queue->tid },
					     .follows_loss = extent->follows_loss && !done };

			describe(&span, all, extent->buffer.ring_offset + done, has_snapshots);
			if (done || !queue->spans.count || !extend(array_last(&queue->spans), &span))
				array_push(&queue->spans, span);
			done += span.size;
		}
	}
}

struct error *queues_init(struct queues *queues, const struct perfdata_file *file, bool has_snapshots)
{
	CLEANUP(map_deinit) struct map numbers = { 0 };
	announcements records = { 0 };

	*queues = (struct queues){ 0 };
	array_for_each(buffer, &file->aux_buffers) {
		if (!map_get(&numbers, buffer->queue)) {
			array_push(&queues->all, (struct queue){ (uint32_t)queues->all.count, .cpu = buffer->cpu,
								 .tid = buffer->tid });
			map_put(&numbers, buffer->queue, queues->all.count);
		}
		TRY(add_buffer(&queues->all.items[map_get(&numbers, buffer->queue) - 1], *buffer, has_snapshots));
	}
	array_for_each(queue, &queues->all) {
		find_announcements(queue, file, &records);
		add_spans(queue, &records, has_snapshots);
	}
	array_deinit(&records);
	return NULL;
}

void queues_deinit(struct queues *queues)
{
	array_for_each(queue, &queues->all) {
		array_deinit(&queue->extents);
		array_deinit(&queue->spans);
	}
	array_deinit(&queues->all);
}

static void copy_bytes(const struct queue *queue, uint64_t position, uint64_t size, struct buffer *out)
{
	out->size = 0;
	buffer_reserve(out, 1);
	for (size_t i = array_rank_by(&queue->extents, position, position) - 1; i < queue->extents.count; i++) {
		const struct extent *extent = &queue->extents.items[i];
		uint64_t skipped = position + out->size - extent->position;

		if (out->size == size || skipped > extent->buffer.size)
			return;

		size_t wanted = MIN(size - out->size, extent->buffer.size - skipped);
		if (!file_read_at(extent->buffer.fd, buffer_reserve(out, wanted), wanted,
				  extent->buffer.offset + skipped))
			return;
		out->size += wanted;
	}
}

/* NULL unless the bytes lie in one buffer. */
static const uint8_t *map_bytes(const struct queue *queue, uint64_t position, uint64_t size, struct file_window *window)
{
	size_t rank = array_rank_by(&queue->extents, position, position);

	if (!rank)
		return NULL;

	const struct extent *extent = &queue->extents.items[rank - 1];
	uint64_t skipped = position - extent->position;
	if (skipped + size > extent->buffer.size)
		return NULL;
	return file_window_move(window, extent->buffer.fd, extent->buffer.offset + skipped, size);
}

struct cursor queue_read(const struct queue *queue, uint64_t position, uint64_t size, struct queue_reader *reader)
{
	const uint8_t *mapped = map_bytes(queue, position, size, &reader->windows[queue->number % QUEUE_WINDOWS]);

	if (mapped)
		return cursor_over(mapped, size);
	copy_bytes(queue, position, size, &reader->joined);
	return cursor_over(reader->joined.bytes, reader->joined.size);
}

void queue_reader_deinit(struct queue_reader *reader)
{
	for (size_t i = 0; i < QUEUE_WINDOWS; i++)
		file_window_deinit(&reader->windows[i]);
	buffer_deinit(&reader->joined);
}
