/*
 * The AUX buffers of one CPU or thread, joined into one sequence of bytes: without padding, and without what
 * snapshots repeat. The bytes stay in the file, and are mapped when they are asked for.
 */
#pragma once

#include "hwtrace/file_window.h"
#include "hwtrace/side_band.h"

/* A part of a queue. */
struct span {
	uint32_t queue;
	uint64_t position, size;
	uint64_t reference; /* the processor's counter when it was saved, or 0 */
	uint64_t written; /* when the kernel announced it, as the history counts time; UINT64_MAX if unknown */
	struct thread_id thread; /* that was running then */
	bool is_unformatted; /* CoreSight trace with no frames around it */
	bool follows_loss, ends_in_loss;
};

struct queue {
	uint32_t number;
	int32_t cpu, tid;
	uint64_t size;
	ARRAY(struct extent) extents;
	ARRAY(struct span) spans; /* one for each AUX record, and for what none covers */
};

struct queues {
	ARRAY(struct queue) all;
};

/* Deinit it even if this fails. */
struct error *queues_init(struct queues *queues, const struct perfdata_file *file, bool has_snapshots) MUST_CHECK;
void queues_deinit(struct queues *queues);

enum { QUEUE_WINDOWS = 8 };

/* One thread's way into the queues. A zeroed one is ready. */
struct queue_reader {
	struct file_window windows[QUEUE_WINDOWS]; /* by queue, since those take turns */
	struct buffer joined; /* a copy of what lies in several buffers */
};

/* The bytes, which last until the reader's next use; fewer, if the queue ends or the file cannot be read. */
struct cursor queue_read(const struct queue *queue, uint64_t position, uint64_t size, struct queue_reader *reader);
void queue_reader_deinit(struct queue_reader *reader);
