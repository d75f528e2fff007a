/* Failures and warnings. A function that can fail returns NULL, or an error that its caller then owns. */
#pragma once

#include "base/memory.h"

/* What the exit status is chosen by. */
enum error_kind {
	ERROR_FAILURE,
	ERROR_USAGE,
	ERROR_PROGRAM_MISSING,
	ERROR_PROGRAM_NOT_RUNNABLE,
};

struct error {
	enum error_kind kind;
	char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define MAKES_ERROR __attribute__((warn_unused_result, returns_nonnull))

/* A message names the file or flag, the cause and what to do. `%m` stands for errno's text. */
struct error *error_of_kind(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2) MAKES_ERROR;
#define error_new(...) error_of_kind(ERROR_FAILURE, __VA_ARGS__)
#define error_usage(...) error_of_kind(ERROR_USAGE, __VA_ARGS__)

/* Puts "CONTEXT: " before the message. NULL stays NULL. */
struct error *error_within(struct error *error, const char *format, ...) PRINTF_LIKE(2) MUST_CHECK;
void error_destroy(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                              \
	do {                                   \
		struct error *tried_ = (call); \
		if (tried_)                    \
			return tried_;         \
	} while (0)

/* Where a module sends what the user should know though the work goes on. Any thread may send; NULL discards. */
struct notices {
	void (*send)(struct notices *notices, const char *severity, const char *message);
	/* How much is wanted of notice_debug() on this subject, from 0. May be NULL. */
	unsigned (*debug_level)(struct notices *notices, const char *domain);
};

void notice_warn(struct notices *notices, const char *format, ...) PRINTF_LIKE(2);
void notice_tell(struct notices *notices, const char *format, ...) PRINTF_LIKE(2);
/* For -v, given `level` times. `domain` is one of --debug-domain's. */
void notice_debug(struct notices *notices, const char *domain, unsigned level, const char *format, ...) PRINTF_LIKE(4);
