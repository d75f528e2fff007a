#include "hwtrace/call_tracker.h"

#include "base/text.h"

enum {
	/* An interpreter's handlers jump to each other for ever. Past this many, each takes the last one's place. */
	TAIL_CALL_LIMIT = 256,
	/* A stream has as many outer calls at most. */
	STACK_LIMIT = DEPTH_LIMIT / 2,
};

static struct open_call *top_of(const struct call_tracker *tracker)
{
	return tracker->stream->stack.count ? array_last(&tracker->stream->stack) : NULL;
}

static inline struct open_call *enter(struct call_tracker *tracker, uint32_t function, uint64_t return_address,
				      unsigned flags)
{
	if (UNLIKELY(tracker->stream->stack.count == STACK_LIMIT))
		spool_exit(tracker->stream, EVENT_ESTIMATED);

	struct open_call *call = spool_enter(tracker->stream, function, flags);
	call->return_address = return_address;
	return call;
}

static struct open_call *enter_by_jump(struct call_tracker *tracker, uint32_t function)
{
	const struct open_call *top = top_of(tracker);

	if (!top)
		return enter(tracker, function, 0, 0);

	struct open_call caller = *top;
	if (caller.tail_calls == TAIL_CALL_LIMIT)
		spool_exit(tracker->stream, 0);

	struct open_call *call = enter(tracker, function, caller.return_address, EVENT_TAIL);
	call->tail_calls = MIN(caller.tail_calls + 1, TAIL_CALL_LIMIT);
	return call;
}

/* Ends calls until `count` are left. The top `returning` ones return; the rest were left in some other way. */
static void unwind(struct call_tracker *tracker, size_t count, size_t returning, bool is_after_gap)
{
	for (size_t done = 0; tracker->stream->stack.count > count; done++)
		spool_exit(tracker->stream, done < returning ? 0 : is_after_gap ? EVENT_ESTIMATED : EVENT_UNWOUND);
}

/* The cold part of a function is named NAME.cold, perhaps with a number after that. */
static bool leads_into(const struct call_tracker *tracker, const struct step *branch, uint32_t function)
{
	if (function == branch->function || !(branch->flags & SITE_COLD))
		return function == branch->function;

	const char *name = catalog_function(tracker->catalog, function)->name;
	const char *part = catalog_function(tracker->catalog, branch->function)->name;
	return text_starts_with(part, name) && text_starts_with(part + strlen(name), ".cold");
}

/* How many of the first `count` calls remain if the branch leads into the innermost one that it can; else 0. */
static size_t height_of(const struct call_tracker *tracker, const struct step *branch, size_t count)
{
	const struct open_call *calls = tracker->stream->stack.items;

	while (calls && count && !leads_into(tracker, branch, calls[count - 1].function))
		count--;
	return count;
}

static void open_stub(struct call_tracker *tracker, const struct step *branch, bool is_tail)
{
	tracker->stub.is_open = true;
	tracker->stub.is_tail = is_tail;
	tracker->stub.is_lazy = false;
	tracker->stub.function = branch->flags & SITE_NAMELESS ? 0 : branch->function;
	tracker->stub.return_address = branch->from + branch->size;
}

static void follow_call(struct call_tracker *tracker, const struct step *branch)
{
	uint64_t next = branch->from + branch->size;

	tracker->stub.is_open = false;
	if (UNLIKELY(branch->flags & SITE_STUB))
		open_stub(tracker, branch, false);
	else if (branch->to != next || (branch->flags & SITE_ENTRY)) /* else it only reads its own address */
		enter(tracker, branch->function, next, 0);
}

/* The stub itself is no call. On its first use it leads to the loader's resolver, which jumps to the function. */
static void leave_stub(struct call_tracker *tracker, const struct step *branch)
{
	bool is_lazy = tracker->stub.is_lazy;
	uint32_t function = (branch->flags & SITE_NAMELESS) && !is_lazy && tracker->stub.function ?
				    tracker->stub.function :
				    branch->function;
	struct open_call *call = tracker->stub.is_tail ? enter_by_jump(tracker, function) :
							 enter(tracker, function, tracker->stub.return_address, 0);

	call->is_resolver = is_lazy;
	call->stub_function = tracker->stub.function;
	tracker->stub.is_open = false;
}

static void leave_resolver(struct call_tracker *tracker, const struct step *branch)
{
	struct open_call resolver = *top_of(tracker);

	spool_exit(tracker->stream, 0);
	tracker->stub.is_tail = resolver.tail_calls;
	tracker->stub.is_lazy = false;
	tracker->stub.function = resolver.stub_function;
	tracker->stub.return_address = resolver.return_address;
	leave_stub(tracker, branch);
}

static void follow_jump(struct call_tracker *tracker, const struct step *branch)
{
	const struct open_call *top = top_of(tracker);
	size_t count = tracker->stream->stack.count;

	if (tracker->stub.is_open && (branch->flags & SITE_STUB))
		tracker->stub.is_lazy = true;
	else if (tracker->stub.is_open)
		leave_stub(tracker, branch);
	else if (branch->flags & SITE_STUB)
		open_stub(tracker, branch, true);
	else if (top && leads_into(tracker, branch, top->function))
		return;
	else if (top && top->is_resolver)
		leave_resolver(tracker, branch);
	else if (branch->flags & SITE_ENTRY)
		enter_by_jump(tracker, branch->function);
	else
		unwind(tracker, height_of(tracker, branch, count) ?: count, 0, false);
}

/* The return leads to a place that no open call was made from. */
static void return_elsewhere(struct call_tracker *tracker, const struct step *branch, size_t returning)
{
	struct spool_stream *stream = tracker->stream;
	size_t count = stream->stack.count, height = height_of(tracker, branch, count - !!count);
	bool was_open = count && count == returning && !top_of(tracker)->return_address && !tracker->has_had_gap;

	if (height) {
		unwind(tracker, height, top_of(tracker)->return_address ? 0 : returning, tracker->has_had_gap);
		return;
	}
	/* A retpoline, or a switch to a new coroutine. */
	if (branch->flags & (SITE_ENTRY | SITE_STUB)) {
		unwind(tracker, count - !!count, 1, false);
		follow_jump(tracker, branch);
		return;
	}
	unwind(tracker, count - returning, returning, false);
	if (was_open && stream->outer_calls.count < STACK_LIMIT)
		spool_add_outer_call(stream, branch->function);
	else
		enter(tracker, branch->function, 0, EVENT_PAUSED);
}

static void follow_return(struct call_tracker *tracker, const struct step *branch)
{
	const struct open_call *calls = tracker->stream->stack.items;
	size_t count = tracker->stream->stack.count, height = count;
	size_t returning = count ? MIN(calls[count - 1].tail_calls + 1U, count) : 0;

	tracker->stub.is_open = false;
	if (LIKELY(returning == 1 && calls[count - 1].return_address == branch->to)) {
		spool_exit(tracker->stream, 0);
		return;
	}
	/* Where the top call's start was not seen, the same address further down is another call's. */
	while (height && calls[count - 1].return_address && calls[height - 1].return_address != branch->to)
		height--;
	if (height && calls[height - 1].return_address == branch->to)
		unwind(tracker, height - MIN(calls[height - 1].tail_calls + 1U, height),
		       height == count ? returning : 0, tracker->has_had_gap);
	else
		return_elsewhere(tracker, branch, returning);
}

/* Tracing goes on at some place. If that is a function's start, the kernel has called it: a signal's handler. */
static void follow_arrival(struct call_tracker *tracker, const struct step *branch)
{
	size_t height = height_of(tracker, branch, tracker->stream->stack.count);
	bool is_call = (branch->flags & SITE_ENTRY) && branch->kind == STEP_BEGIN &&
		       branch->to != tracker->signal_address;

	if (branch->to == tracker->resume_address)
		return;
	tracker->stub.is_open = false;
	tracker->signal_address = is_call ? tracker->resume_address : 0;
	if (is_call)
		enter(tracker, branch->function, 0, 0);
	else if (height)
		unwind(tracker, height, tracker->resume_address ? SIZE_MAX : 0, true);
	else if (branch->flags & SITE_STUB)
		open_stub(tracker, &(struct step){ .function = branch->function, .flags = branch->flags }, false);
	else if (!(branch->flags & SITE_COLD))
		enter(tracker, branch->function, 0, EVENT_PAUSED);
}

void call_tracker_follow(struct call_tracker *tracker, const struct step *branch)
{
	if (UNLIKELY(branch->ends_trace)) {
		tracker->resume_address = branch->from + branch->size;
		if (branch->kind == STEP_RETURN && tracker->stream->stack.count)
			unwind(tracker, tracker->stream->stack.count - top_of(tracker)->tail_calls - 1, SIZE_MAX,
			       false);
	} else if (branch->kind == STEP_CALL) {
		follow_call(tracker, branch);
	} else if (branch->kind == STEP_RETURN || branch->kind == STEP_SYSRET) {
		follow_return(tracker, branch);
	} else if (branch->kind == STEP_JUMP || branch->kind == STEP_CONDITIONAL || branch->kind == STEP_ABORT) {
		follow_jump(tracker, branch);
	} else if (branch->kind == STEP_SYSCALL || branch->kind == STEP_INTERRUPT) {
		enter(tracker, branch->function, branch->from + branch->size, 0);
	} else {
		follow_arrival(tracker, branch);
	}
}

void call_tracker_lose(struct call_tracker *tracker)
{
	tracker->has_had_gap = true;
	tracker->resume_address = 0;
	tracker->stub.is_open = false;
}
