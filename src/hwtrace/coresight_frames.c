#include "hwtrace/coresight_frames.h"

#include <sys/param.h>

/* A frame's last byte has a bit for each of the even ones. Those are IDs if they are odd, and else lack that bit. */
enum { FLAGS = FRAME_SIZE - 1 };

#define BARRIER "\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f"

static bool is_id(const uint8_t *frame, unsigned at)
{
	return at % 2 == 0 && (frame[at] & 1);
}

static bool flag_of(const uint8_t *frame, unsigned at)
{
	return frame[FLAGS] >> at / 2 & 1;
}

/* An ID with its flag set takes effect only after the byte that follows it. */
static void take_run(struct frames *frames, const uint8_t *frame, struct source_run *run)
{
	unsigned at = frames->next, end = FLAGS;

	run->source = frames->source;
	if (is_id(frame, at)) {
		frames->source = frame[at] >> 1;
		if (flag_of(frame, at))
			end = MIN(at + 2, FLAGS);
		else
			run->source = frames->source;
		at++;
	}

	unsigned first = at;
	for (; at < end && !is_id(frame, at); at++)
		frames->bytes[at] = frame[at] | (at % 2 == 0 && flag_of(frame, at));
	run->bytes = cursor_over(frames->bytes + first, at - first);
	run->bytes.origin = cursor_offset(&frames->in) + first;
	if (!(frames->next = at % FLAGS))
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
		take_run(frames, in->at, run);
		if (run->source != SOURCE_NONE && run->source < SOURCE_RESERVED && cursor_left(&run->bytes))
			return true;
	}
	return false;
}
