#include "hwtrace/coresight_frames.h"

#include <sys/param.h>

/* A frame's last byte has a bit for each of the even ones. Those are IDs if they are odd, and else lack that bit. */
enum { FLAGS = FRAME_SIZE - 1 };

#define BARRIER "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f"

static void unpack(struct frames *frames, const uint8_t *frame)
{
	unsigned ids = 1 << FLAGS;

	memcpy(frames->bytes, frame, FRAME_SIZE);
#pragma GCC unroll 8
	for (unsigned at = 0; at < FLAGS; at += 2) {
		ids |= (frame[at] & 1U) << at;
		frames->bytes[at] = (frame[at] & ~1) | (frame[FLAGS] >> at / 2 & 1);
	}
	frames->ids = ids;
}

/* An ID whose bit is set takes effect only after the byte that follows it. */
static void take_run(struct frames *frames, struct source_run *run)
{
	unsigned at = frames->next, limit = FLAGS;

	run->source = frames->source;
	if (frames->ids >> at & 1) {
		frames->source = frames->bytes[at] >> 1;
		if (frames->bytes[at] & 1)
			limit = MIN(at + 2, FLAGS);
		else
			run->source = frames->source;
		at++;
	}

	unsigned end = MIN(at + (unsigned)__builtin_ctz(frames->ids >> at), limit);
	run->bytes = cursor_over(frames->bytes + at, end - at);
	run->bytes.origin = cursor_offset(&frames->in) + at;
	frames->next = end < FLAGS ? end : 0;
	if (!frames->next)
		cursor_bytes(&frames->in, FRAME_SIZE);
}

bool frames_next(struct frames *frames, struct source_run *run)
{
	struct cursor *in = &frames->in;

	if (frames->is_unformatted) {
		*run = (struct source_run){ SOURCE_UNFORMATTED, cursor_slice(in, MIN(cursor_left(in), FRAME_SIZE)) };
		return cursor_left(&run->bytes);
	}
	while (cursor_left(in) >= FRAME_SIZE) {
		if (memcmp(in->at, BARRIER, FRAME_SIZE) == 0) {
			*run = (struct source_run){ SOURCE_BARRIER, cursor_slice(in, 0) };
			cursor_bytes(in, FRAME_SIZE);
			frames->source = SOURCE_NONE;
			return true;
		}
		if (!frames->next)
			unpack(frames, in->at);
		take_run(frames, run);
		if (run->source != SOURCE_NONE && run->source < SOURCE_RESERVED && cursor_left(&run->bytes))
			return true;
	}
	return false;
}
