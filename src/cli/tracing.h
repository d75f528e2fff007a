/* What `record` and `live` share. */
#pragma once

#include "cli/command.h"
#include "record/recorder.h"

struct tracing_settings {
	struct selection selection;
	bool no_events, no_switches;
	bool source_lines;
	const char *symbol_folder;
};

extern const struct option_group tracing_options;

void tracing_settings_deinit(struct tracing_settings *settings);

/* Runs the operands, and sets the invocation's status to the program's. There is a recording unless this fails. */
struct error *tracing_run(struct tracing_settings *settings, struct output *output, struct invocation *invocation,
			  struct record_result *result) MUST_CHECK;
/* The closing summary. `path` is NULL if the recording is not kept. */
void tracing_summarize(const struct record_result *result, const char *path);
