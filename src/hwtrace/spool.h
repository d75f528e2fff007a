/*
 * Decoded events, packed into a temporary file. Decoding goes through a trace once and in the order of time, while
 * views want each thread's calls in segments that stand alone; this turns the one into the other, at three bytes or
 * so a call and with no more in memory than one segment for each thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/source.h"

struct open_call {
	uint64_t since;
	uint32_t function;
	/* The rest is the writer's own. */
	uint16_t tail_calls; /* how many in a row led here */
	bool is_resolver; /* the loader binds a PLT entry... */
	uint32_t stub_function; /* ...of this name */
	uint64_t return_address; /* or 0 */
};

struct spool_stream {
	struct spool *spool;
	uint32_t number, task;
	uint16_t cpu, written_cpu;
	uint64_t time, written_time; /* the writer moves the first, and only forwards */
	ARRAY(struct open_call) stack;
	bool is_muted; /* only its stack is kept */

	uint64_t first_time, segment_time;
	bool has_begun;
	ARRAY(uint32_t) outer_calls; /* that were open before the stream began, innermost first */
	size_t outer_calls_before, segment_limit;
	struct buffer bytes;
};

/* A zeroed one is empty. */
struct spool {
	ARRAY(struct spool_stream *) streams;
	ARRAY(struct spooled_segment) segments;
	uint64_t size, calls;
	int fd, failure; /* the latter is an errno */
	bool has_file;
};

struct spool_stream *spool_add_stream(struct spool *spool, uint32_t task);
/* Ends the calls that are still open, and adds the segments to the source, as streams from `first_stream` on. */
struct error *spool_finish(struct spool *spool, struct source *source, uint32_t first_stream) MUST_CHECK;
void spool_deinit(struct spool *spool);

/* These happen at the stream's time and on its CPU. */
struct open_call *spool_enter(struct spool_stream *stream, uint32_t function, unsigned flags);
void spool_exit(struct spool_stream *stream, unsigned flags);
void spool_add(struct spool_stream *stream, const struct event *event);
/* With no call open: this one turns out to have been, ever since the stream began. */
void spool_add_outer_call(struct spool_stream *stream, uint32_t function);

/* A zeroed one is ready. */
struct spool_reader {
	struct buffer bytes;
	struct cursor in;
	ARRAY(struct open_call) stack;
	size_t carried, to_carry; /* of the calls that are open at the start */
	uint64_t time;
	uint32_t task;
	uint16_t cpu;
	uint8_t carry_flags;
	bool is_unreadable;
	struct arena payloads;
};

void spool_reader_start(struct spool_reader *reader, const struct spool *spool, const struct segment *segment);
size_t spool_reader_read(struct spool_reader *reader, struct event *events, size_t capacity);
void spool_reader_deinit(struct spool_reader *reader);
