/* Runs a user's Python or Lua script over a recording. The script prints to standard output by itself. */
#pragma once

#include "filter/pattern.h"
#include "views/view.h"

/* A zeroed one is no script. */
struct script {
	const char *path;
	struct buffer source;
	const struct interpreter *interpreter; /* once it has compiled */
};

struct script_request {
	bool is_recording; /* it was given to `record` or `live` */
	char *const *command; /* ends with NULL */
	enum pattern_syntax syntax; /* of UFTRACE_FUNCS */
	struct notices *notices;
};

/* Reads the script and checks its syntax. None of it runs yet. */
struct error *script_init(struct script *script, const char *path) MUST_CHECK;
void script_deinit(struct script *script);

/* Appends what follows "uftrace-option:" in its comments, a line each. */
void script_append_options(const struct script *script, struct buffer *out);
/* Only once. A callback that fails is reported, and the run goes on, to end with an error. */
struct error *script_run(struct script *script, const struct view *view, const struct script_request *request)
	MUST_CHECK;
