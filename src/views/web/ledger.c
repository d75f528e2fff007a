#include "views/web/ledger.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "views/web/readers.h"

struct ledger_entry {
	struct digest digest; /* with no bytes if there was nowhere to keep them */
	void *own;
	bool is_in_file;
	size_t offset;
};

struct ledger *ledger_create(struct source *source, const struct measure *measure, struct labels *labels, size_t room)
{
	struct ledger *ledger = NEW(struct ledger);

	*ledger = (struct ledger){ source, *measure, .room = room, .fd = -1, .entering = PTHREAD_MUTEX_INITIALIZER };
	ledger->entries = memory_allocate(source->segments.count, sizeof(struct ledger_entry));
	tree_groups_init(&ledger->groups, labels);
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->source->segments.count; i++)
		free(ledger->entries[i].own);
	free(ledger->entries);
	if (ledger->mapped)
		munmap(ledger->mapped, ledger->file_size);
	file_close_indirect(&ledger->fd);
	tree_groups_deinit(&ledger->groups);
	free(ledger);
}

static void *copy_bytes(struct digest *digest)
{
	void *copy = memcpy(memory_allocate(digest->size, 1), digest->bytes, digest->size);

	digest->bytes = copy;
	return copy;
}

static void write_to_file(struct ledger *ledger, struct ledger_entry *entry)
{
	if (ledger->fd < 0 && !ledger->is_file_full)
		ledger->fd = file_create_temporary();
	ledger->is_file_full = ledger->is_file_full || ledger->fd < 0 ||
			       !file_write(ledger->fd, entry->digest.bytes, entry->digest.size);
	entry->is_in_file = !ledger->is_file_full;
	entry->offset = ledger->file_size;
	ledger->file_size += entry->is_in_file ? entry->digest.size : 0;
	entry->digest.bytes = NULL;
}

void ledger_enter(struct ledger *ledger, size_t segment, struct digest digest)
{
	struct ledger_entry *entry = &ledger->entries[segment];

	entry->digest = digest;
	pthread_mutex_lock(&ledger->entering);
	if (digest.size <= ledger->room) {
		ledger->room -= digest.size;
		entry->own = copy_bytes(&entry->digest);
	} else {
		write_to_file(ledger, entry);
	}
	pthread_mutex_unlock(&ledger->entering);
}

void ledger_close(struct ledger *ledger)
{
	void *mapped = ledger->file_size ? mmap(NULL, ledger->file_size, PROT_READ, MAP_SHARED, ledger->fd, 0) :
					   MAP_FAILED;

	if (mapped == MAP_FAILED)
		return;
	ledger->mapped = mapped;
	for (struct ledger_entry *entry = ledger->entries; entry < ledger->entries + ledger->source->segments.count;
	     entry++)
		if (entry->is_in_file)
			entry->digest.bytes = (const uint8_t *)mapped + entry->offset;
}

struct copyist {
	struct reader *reader;
	struct digester digester; /* if there is a reader */
};

struct extraction {
	struct extract *extract;
	struct ledger *ledger;
	struct copyist *copyists;
	ARRAY(size_t) wanted; /* the segments to read again */
};

static void read_again(void *context, unsigned worker, size_t index)
{
	struct extraction *job = context;
	struct copyist *copyist = &job->copyists[worker];
	struct extract *extract = job->extract;
	size_t segment = job->wanted.items[index];
	struct event events[EVENT_BATCH];

	if (!copyist->reader)
		digester_init(&copyist->digester, &job->ledger->groups, &job->ledger->measure);
	reader_restart(&copyist->reader, extract->source, segment);
	for (size_t count; (count = reader_read(copyist->reader, events, EVENT_BATCH));)
		digester_add(&copyist->digester, events, count);
	extract->digests[segment] = digester_finish(&copyist->digester);
	extract->own[segment] = copy_bytes(&extract->digests[segment]);
}

/* The kept digest that is right for the segment's part of the stretch, or NULL. */
static const struct digest *find_kept(const struct ledger *ledger, size_t number, struct stretch stretch)
{
	static const uint8_t no_stacks[sizeof(uint32_t)];
	static const struct digest empty = { no_stacks, .size = sizeof(no_stacks) };
	const struct segment *segment = &ledger->source->segments.items[number];
	const struct digest *kept = &ledger->entries[number].digest;
	bool is_within = MIN(segment->begin, kept->earliest) >= stretch.from && segment->end <= stretch.to;

	if (stretch.task && kept->task != stretch.task)
		return kept->task ? &empty : NULL;
	return is_within && kept->bytes ? kept : NULL;
}

void extract_init(struct extract *extract, struct ledger *ledger, struct stretch stretch)
{
	AUTO_FREE struct copyist *copyists = memory_allocate(parallel_workers(), sizeof(*copyists));
	struct extraction job = { extract, ledger, .copyists = copyists };
	struct source *source = extract->source = window_init(&extract->window, ledger->source, stretch);

	extract->digests = memory_allocate(source->segments.count, sizeof(*extract->digests));
	extract->own = memory_allocate(source->segments.count, sizeof(*extract->own));
	for (size_t i = 0; i < source->segments.count; i++) {
		const struct digest *kept = find_kept(ledger, window_origin(&extract->window, source, i), stretch);

		if (kept)
			extract->digests[i] = *kept;
		else
			array_push(&job.wanted, i);
	}
	parallel_for(job.wanted.count, read_again, &job);
	array_deinit(&job.wanted);
	for (struct copyist *copyist = copyists; copyist < copyists + parallel_workers(); copyist++) {
		reader_destroy(copyist->reader);
		digester_deinit(&copyist->digester);
	}
}

void extract_deinit(struct extract *extract)
{
	for (size_t i = 0; i < extract->source->segments.count; i++)
		free(extract->own[i]);
	free(extract->own);
	free(extract->digests);
	window_deinit(&extract->window);
}
