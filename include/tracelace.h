/*
 * Lets a program add to its own trace. There is nothing to link: when the program is not traced, each of these is a
 * call of an empty function. They are for C and C++, and may be used in any thread and in signal handlers.
 *
 * A name is a string, of which the first 127 bytes count. It is copied, so it may be temporary.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef TRACELACE_H
#define TRACELACE_H

/*
 * A span is shown as a call, with the calls that are made meanwhile inside it. Spans nest. One that is still open when
 * the function that began it returns, ends there.
 */
#define tracelace_begin(name) TRACELACE_SEND_(1, name, 0)
#define tracelace_end() TRACELACE_SEND_(2, "", 0)

/* A moment, and a moment with a 64-bit signed number. */
#define tracelace_mark(name) TRACELACE_SEND_(3, name, 0)
#define tracelace_counter(name, value) TRACELACE_SEND_(4, name, value)

/* Switch recording on and off, for all threads. `record --trace=off` starts with it off. */
#define tracelace_on() TRACELACE_SEND_(5, "", 0)
#define tracelace_off() TRACELACE_SEND_(6, "", 0)

/* Asks `record --ring` for a snapshot, and does not wait for it. */
#define tracelace_snapshot() TRACELACE_SEND_(7, "", 0)

/* The rest is the interface to the tracer, which finds this function by its section. Neither will ever change. */

#ifdef __cplusplus
extern "C" {
#endif

void tracelace_send_(int operation, const char *name, __INT64_TYPE__ value);

/* Every file defines it, so it is weak. No compiler may assume what it does, or change how it is called. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
__attribute__((noipa))
#endif
__attribute__((weak, used, noinline, no_instrument_function, visibility("hidden"), section("tracelace_v1"))) void
tracelace_send_(int operation, const char *name, __INT64_TYPE__ value)
{
	__asm__ __volatile__("nop\n\tnop\n\tnop\n\tnop" : : "r"(operation), "r"(name), "r"(value) : "memory");
}

#ifdef __cplusplus
}
#endif

/* The empty statement keeps the call from becoming a jump, which would leave the caller's frame first. */
#define TRACELACE_SEND_(operation, name, value)          \
	do {                                             \
		tracelace_send_(operation, name, value); \
		__asm__ __volatile__("");                \
	} while (0)

#endif
